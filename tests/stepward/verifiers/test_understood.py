"""Two answers are equal only if all of both is understood. The pairs are model-written and model-labelled."""

import pytest

from stepward import Problem, extract_answer, load_verifier, same_answer


def pairs(text):
    """Each line has pairs, parted by "  ;  ". A pair is "gold  |  answer"."""
    return [tuple(pair.split("  |  ")) for line in text.strip().splitlines() for pair in line.split("  ;  ")]


def is_paid(answer, gold, question="", choices=(), verifier="math"):
    problem = Problem("1", question, gold, choices=choices)
    return load_verifier(verifier).grade([problem], [f"Answer: {answer}"])[0].is_correct


DIFFERENT = pairs(r"""
2024-03-05  |  2024-05-03  ;  2024-03-05  |  2016  ;  04/06/2021  |  02/03/2021  ;  04/06  |  02/03  ;  04/06  |  2/3
5 March  |  5 April  ;  5 March  |  5  ;  5th of March  |  5th of May  ;  March 2020  |  May 2020  ;  March 5  |  5
5 March 2020  |  5 March 2021  ;  Monday, 5 March  |  Friday, 5 March  ;  5-Mar-2020  |  5-May-2020  ;  1.2.3  |  1.3.2
3-5  |  4-6  ;  3-5  |  -2  ;  10–12 days  |  11–13 days  ;  10 - 12  |  1 - 3  ;  10%-20%  |  20%-30%  ;  3-1  |  2
1.5-2.5  |  3.5-4.5  ;  $10-$20  |  $20-$30  ;  3 to 5  |  5 to 3  ;  3-5, 7-9  |  4-6, 8-10  ;  1990-1995  |  1991-1996
555-1234  |  556-1235  ;  (555) 123-4567  |  (123) 555-4567  ;  +1-555-0100  |  +2-556-0100  ;  02134  |  2134
0101  |  101  ;  B12  |  12B  ;  H2O  |  HO2  ;  AB-12  |  BA-12  ;  0x1F  |  0x2A  ;  0x10  |  0  ;  A1B2  |  A2B1
3x4  |  2x6  ;  4*6  |  3*8  ;  1+5  |  2+4  ;  192.168.0.1  |  192.168.1.0  ;  2024-03-05T10  |  2024-05-03T10
3:30  |  3:03  ;  3 pm  |  3 am  ;  3 pm EST  |  3 pm PST  ;  3 in the morning  |  3 in the evening  ;  1:2  |  2:1
5 apples  |  5 oranges  ;  5 km  |  5 furlongs  ;  5 apples  |  5 kg  ;  5 mol  |  5 mmol  ;  5 years  |  5 light years
5 km north  |  5 km south  ;  5 km north  |  5 km  ;  5 miles N  |  5 miles S  ;  500 BCE  |  500  ;  44 BC  |  44 AD
5% increase  |  5% decrease  ;  a loss of $5  |  a profit of $5  ;  a loss of $5  |  $5  ;  5 (north)  |  5 (south)
Apollo 11  |  Gemini 11  ;  Apollo 11  |  11  ;  221 Baker Street  |  221  ;  5 red balls  |  5 blue balls
20 °C  |  20 °F  ;  20 degrees Celsius  |  20 degrees Fahrenheit  ;  20^\circ\text{C}  |  20^\circ\text{F}
12 Mb  |  12 MB  ;  5 mW  |  5 MW  ;  5 mW  |  5 kW  ;  5 mg  |  5 Mg  ;  5 m  |  5 M  ;  5 mL  |  5 ML
5 Mbps  |  5 MBps  ;  5 mHz  |  5 MHz  ;  5 m  |  5 meters squared  ;  €5  |  £5  ;  $5  |  5 cents
5  |  5 thousandths  ;  5  |  5 millions  ;  5  |  5 lakh  ;  5  |  5 below zero  ;  5  |  5 and a quarter  ;  5  |  5k
5  |  It is minus 5  ;  5  |  the reciprocal of 5  ;  5  |  5 to the third power  ;  0.3  |  0.3 recurring  ;  5  |  5+
Co  |  CO  ;  Tt  |  TT  ;  AaBb  |  AABB  ;  2R  |  2r  ;  R - r  |  r - R  ;  f'(x)  |  f(x)  ;  B♭  |  B♯
A+  |  A-
E. coli  |  E. faecalis  ;  (B) 12  |  (B) 13  ;  cats + dog  |  cast + god  ;  C#  |  C  ;  5'  |  5''  ;  O+  |  O
1, 1, 2  |  1, 2  ;  1, 1, 2  |  1, 2, 2  ;  x = 1, y = 2  |  2, 1  ;  x = 1, y = 2  |  x = 2, y = 1  ;  5  |  5 @ 3
1, 2, \ldots  |  1, 2  ;  x + 1  |  x + 1 )  ;  x + 1  |  x + 1 \# 7  ;  x^2 = -1  |  x^2 = -2  ;  2x  |  2x}{3
20℃  |  20 K  ;  5 Pa  |  5 pA  ;  5 kB  |  5 kb  ;  5 ms  |  5 Ms  ;  XI  |  IX  ;  A-1-2  |  A-2-1  ;  v1.2  |  v1.20
-3-5  |  -8  ;  5  |  5 point two  ;  5  |  5 less than x  ;  2 in 5  |  2 in 6  ;  5 left  |  5 right
5 apples and 3 pears  |  3 apples and 5 pears  ;  2 hours 30 minutes  |  30 hours 2 minutes  ;  5 ft 3 in  |  3 ft 5 in
5  |  5 M  ;  5  |  $5 MM  ;  5  |  5 K per year  ;  5  |  5 Mio  ;  5  |  5 millones  ;  5  |  5 per mille
3rd last  |  3rd  ;  5 on  |  5 at
5 on  |  5 off  ;  5 off  |  5 on  ;  5 for  |  5 against  ;  5 each  |  5 total  ;  5 lamps on  |  5 lamps off
ox  |  xo  ;  vi  |  iv  ;  L R  |  R L  ;  T F T  |  F T T  ;  αβ  |  βα  ;  (ox, 1)  |  (xo, 1)  ;  5 R2  |  2 R5
5. März  |  5. April  ;  St. Louis  |  St. Paul  ;  3 or more  |  3  ;  tea or coffee  |  tea  ;  No. 5  |  No
""")
# Here the words that differ are not part of the answer that is shown and voted on.
DIFFERENT_IN_A_SENTENCE = pairs(r"""
5 apples  |  Tom has 5 oranges.  ;  5 km  |  She walks 5 furlongs.  ;  €5  |  $5  ;  5 cents  |  It costs $5.
5 March  |  The meeting is on 5 April.  ;  5 km north  |  He walks 5 km north or south.  ;  5米  |  5克
The cat is black  |  The dog is black  ;  Cara is the shortest  |  Cara is the tallest
Ann beats Bob by 5  |  Bob beats Ann by 5  ;  The price rises by 5%  |  The price falls by 5%
""")
EQUAL = pairs(r"""
2024-03-05  |  5 March 2024  ;  March 5, 2024  |  5th of March, 2024  ;  5 March  |  It is on March 5th.
04/06/2021  |  4/6/2021  ;  2024-03-05  |  The date is 2024-03-05.  ;  3-5  |  3 to 5  ;  10-12 days  |  10 – 12
033  |  33  ;  3:30 pm  |  3:30 PM  ;  2^3 \cdot 3  |  3 * 2^3  ;  5 apples  |  5  ;  5  |  5 apples  ;  5  |  5 months
5 apples  |  Tom has 5 apples left.  ;  1 box  |  one box  ;  5 apples  |  five apples  ;  6 (apples)  |  6 apples
Tom has 18 apples.  |  18  ;  Tom has 18 apples.  |  He has 18 apples.  ;  5 apples  |  The number is 5.
5 km north  |  He walks 5 kilometres north.  ;  5% increase  |  an increase of 5%  ;  Apollo 11  |  It was Apollo 11.
20 °C  |  20  ;  20 °C  |  20 degrees  ;  20 °C  |  20 degrees Celsius  ;  20°F  |  20^\circ \text{F}  ;  5 km  |  5 KM
5 mL  |  5 millilitres  ;  12 MB  |  12 megabytes  ;  5 L  |  5 l  ;  5 m^2  |  5 meters squared  ;  5 mW  |  5.0 mW
$18  |  18 dollars  ;  $18  |  She makes $18 a day.  ;  $18  |  18 each  ;  £5  |  5 pounds  ;  5 days  |  5 more days
18  |  In May 18 people came.  ;  18  |  She sold 18 clips in May.  ;  x = 1, y = 2  |  1, 2  ;  \{1, 2\}  |  2, 1
x = 1, y = 2  |  y = 2, x = 1  ;  1,2,100  |  100, 2, 1  ;  (1, 2), (3, 4)  |  (3,4), (1,2)
The profit is $700.  |  700  ;  5 more apples  |  5  ;  5 apples  |  Tom has 5 left.  ;  5 berries  |  5 berry
$5$ km  |  5 km  ;  5 km  |  $5$  ;  3/4 or 0.75  |  0.75  ;  Paris  |  PARIS  ;  No  |  no  ;  27个  |  27  ;  ¥5  |  5
5. März  |  **5. März**.  ;  5!  |  120  ;  5 apples  |  5 total  ;  5 apples  |  5 in total
5  |  5 Pa  ;  5 Ω  |  5 ohms
300 K  |  300  ;  300 kelvin  |  300 K  ;  xy  |  y*x  ;  2ab  |  2ba  ;  1 + 3 i  |  3i+1  ;  i\sqrt{3}  |  \sqrt{3}i
""")


@pytest.mark.parametrize(("gold", "answer"), DIFFERENT + DIFFERENT_IN_A_SENTENCE)
def test_what_is_not_understood_must_match(gold, answer):
    assert not is_paid(answer, gold)
    assert not same_answer(answer, gold)
    assert is_paid(gold, gold)
    if (gold, answer) in DIFFERENT:
        assert not same_answer(extract_answer(f"Answer: {answer}"), gold)


@pytest.mark.parametrize(("gold", "answer"), EQUAL)
def test_what_is_understood_may_be_written_in_another_way(gold, answer):
    assert is_paid(answer, gold)


def test_a_list_keeps_its_order_where_the_question_asks_for_one():
    assert not is_paid("3, 1, 2", "1, 2, 3", "Sort 2, 3 and 1.")
    assert is_paid("1.0, 2, 3", "1, 2, 3", "Sort 2, 3 and 1.")
    assert is_paid("3, 1, 2", "1, 2, 3", "Give the roots, in any order.")


def test_a_letter_that_may_be_a_scale_is_a_unit_where_the_question_asks_for_one():
    assert is_paid("300 K", "300", "Find the temperature.") and is_paid("2 M", "2", "What is the molarity?")
    assert not is_paid("2 M", "2", "How many dollars does she earn?")


def test_exact_keeps_the_case_of_a_symbol():
    assert [is_paid(answer, "5 mW", verifier="exact") for answer in ("5 mW", "5 MW")] == [True, False]


CITIES = ("Paris", "Rome", "Oslo", "Bern")
SEVERAL = ["A; B", "A-D", "A. B. C. D.", "A & B", "A to D", "A, b", "(A), C", "A: B", "A\nB", "A/B", "A (and B)"]


@pytest.mark.parametrize(
    ("choices", "answer", "letter"),
    [
        *((CITIES, answer, None) for answer in [*SEVERAL, "Paris or Lyon", "Paris. Rome.", "Paris; Rome"]),
        *[(CITIES, "A, I think", "A"), (CITIES, "It is in Paris", "A"), (CITIES, "A: a city on the Seine", "A")],
        *((("TT", "Tt", "tt"), answer, "C") for answer in ("tt", "C) tt", "The genotype is tt")),
        *[(("CO", "Co"), "Co", "B"), (("CO", "Co"), "A) Co", None), (("CO", "N2"), "Co", None)],
        *[(("Polish", "polish"), "polish", "B"), (("Polish", "polish"), "POLISH", None), (("x", "a"), "a", "B")],
        *[(("5", "-5"), "−5", "B"), (("5", "−5"), "It is -5", "B"), (("1", "1/2"), "A) 0.5", None)],
        *((("5", "7"), answer, None) for answer in ("5 million", "4 + 5", r"\sqrt{5}", "5 or 6", "less than 5", "x^5")),
        *[(("Virginia", "Ohio"), "West Virginia", None), (("carbon", "tin"), "It is carbon dioxide", None)],
        *[(("5 March", "5 April"), "April 5", "B"), (("2024-03-05", "2023-01-01"), "2024-05-03", None)],
    ],
)
def test_a_response_picks_only_the_one_option_that_all_of_it_names(choices, answer, letter):
    assert [gold for gold in "ABCD"[: len(choices)] if is_paid(answer, gold, choices=choices)] == list(letter or "")
