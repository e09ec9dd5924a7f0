"""PPO on PRM and ORM rewards, after those stages that it needs and the run lacks.

accelerate launch rl/ppo.py
accelerate launch rl/ppo.py --config small --reward.prm_weight 0.5
accelerate launch --config_file launch/ddp.yaml rl/ppo.py --config small

`rl/stage.py` has the stage itself, and `rl/trainer.py` the loop.
"""

import sys

from stepward.cli import main

if __name__ == "__main__":
    main(["run", "--for", "ppo", "--redo", "ppo", *sys.argv[1:]])
