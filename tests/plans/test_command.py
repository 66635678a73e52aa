"""`pfse plans`, and the files that it reads."""

import random
from pathlib import Path

import pytest

from tests.support.cli import json_lines, pfse

EXAMPLES = Path(__file__).parents[2] / "examples"
PARCELS, DEPOTS = ((EXAMPLES / name).read_text() for name in ("parcels.csv", "depots.csv"))


@pytest.fixture
def run(tmp_path):
    def run(plans, dimension, *options):
        (tmp_path / "plans.csv").write_text(plans)
        if dimension is not None:
            (tmp_path / "items.csv").write_text(dimension)
            options += ("--dimension", tmp_path / "items.csv")
        return pfse("plans", tmp_path / "plans.csv", *options)

    return run


@pytest.fixture
def records(run):
    def records(*arguments):
        result = run(*arguments, "--format", "jsonl")
        assert result.exit_code == 0, result.stderr
        return json_lines(result.stdout)

    return records


def patterns(records):
    return {r["pattern"]: r["plans"] for r in records if r["kind"] == "plan.pattern"}


def test_the_flights(data):
    flights = ["plans", data / "flight_plans.txt", "--dimension", data / "airports.csv", "--layout", "lines"]
    found = json_lines(pfse(*flights, "--format", "jsonl").stdout)
    assert (found[0]["attribute"], found[0]["pattern"], found[0]["plans"]) == ("size", "[M]-L+-[M]", 110_339)
    assert found[0]["adds"][0] == {"position": 0, "step": "[M]", "plans": 25_282}
    rule = found[1]
    assert (rule["segment"], rule["attribute"], rule["operator"]) == ("M-L", "region", "equals")
    assert round(rule["confidence"], 3) == 0.601
    assert "[S]-L+-[S]" not in patterns(found)
    # An airport's size all but follows from its stops.
    assert not [r for r in found if r.get("pattern_attribute") == "size" and r["attribute"] == "stops"]
    asked = pfse(*flights, "--format", "jsonl", "--pattern", "L+", "--pattern", "[S]-L+-[S]")
    assert patterns(json_lines(asked.stdout)) == {"L+": 82_732, "[S]-L+-[S]": 83_086}


def test_the_three_forms_agree(records):
    routes = {}
    for plan, _, start, end, _ in (line.split(",") for line in PARCELS.splitlines()[1:]):
        routes.setdefault(plan, [start]).append(end)
    lines = "".join(",".join(route) + "\n" for route in routes.values())
    steps = "job,n,at\n" + "".join(f"{p},{n},{at}\n" for p, r in routes.items() for n, at in enumerate(r))
    legs = "".join(line.rpartition(",")[0] + "\n" for line in PARCELS.splitlines())
    expected = records(legs, DEPOTS)
    assert patterns(expected)["[local]-hub+-[local]"] == 15
    assert records(lines, DEPOTS, "--layout", "lines") == expected
    assert (
        records(steps, DEPOTS, "--plan-field", "job", "--step-field", "n", "--item-field", "at") == expected
    )


def test_the_order_of_rows_changes_nothing(records):
    def shuffled(text):
        header, *rows = text.splitlines(keepends=True)
        random.Random(1).shuffle(rows)
        return header + "".join(rows)

    assert records(shuffled(PARCELS), shuffled(DEPOTS), "--depth", 2) == records(
        PARCELS, DEPOTS, "--depth", 2
    )
    assert patterns(records("plan,step,item\n1,10,C\n1,9,B\n1,1.5,A\n", None)) == {"A-B-C": 1}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";"),
        lambda text: "\ufeff" + text.replace(",", "\t").replace("\n", "\r\n"),
        lambda text: "Export of March\n\n" + text + ",,,,\n",
        lambda text: text.replace("plan,step,from,to", "Plan, STEP, From, To"),
        lambda text: "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(text.splitlines())),
    ],
)
def test_files_as_people_save_them(records, save):
    assert records(save(PARCELS), save(DEPOTS)) == records(PARCELS, DEPOTS)


@pytest.mark.parametrize(
    "table", ["k;n\na;999,5\nb;1.000,5\n", 'k,n\na,999\nb,"1,001"\n', "k;n\na;999\nb;1 001\n"]
)
def test_numbers_as_people_spell_them(records, table):
    assert patterns(records("a,b\n", table, "--layout", "lines", "--cut", "n=low,1000,high")) == {
        "low-high": 1
    }


def test_an_accent_is_one_letter_however_it_is_encoded(records):
    table = "key,kind\na,caf\u00e9\nb,cafe\u0301\n"
    assert patterns(records("a,b\n", table, "--layout", "lines", "--attribute", "kind")) == {"café+": 1}


def test_keys_and_values_stay_as_written(records):
    table = "key,kind\nNA,null\n007,01\n7,1\n"
    assert patterns(records("NA,007,7\n", table, "--layout", "lines", "--attribute", "kind")) == {
        "null-01-1": 1
    }


def test_a_cut_may_name_an_attribute_of_the_legs(records):
    legs = "plan,step,from,to,km\n1,1,a,b,5\n1,2,b,c,100\n1,3,c,d,700\n"
    assert patterns(records(legs, None, "--cut", "km=short,100,long")) == {"short-long+": 1, "a-b-c-d": 1}


def test_nested_records_say_where_they_belong(records):
    found = records(PARCELS, DEPOTS, "--attribute", "kind", "--depth", 2)
    nested = next(record for record in found if "within" in record)
    assert nested["within"] == [{"attribute": "kind", "pattern": "[local]-hub+-[local]"}]
    assert nested["support"] == nested["plans"] / 15
    assert len({record["id"] for record in found}) == len(found)


def test_faults_of_the_dimension_table_are_reported(run):
    table = (
        DEPOTS.replace("Dent,local,Dale,South,12\n", "").replace(",64", ",n/a")
        + "Amble,local,Alder,North,6\n"
    )
    result = run(PARCELS, table.replace("Dover,hub", "Dover,Hub"))
    assert result.exit_code == 0
    assert "Unknown keys, in 5 steps whose plans match no pattern: Dent" in result.stderr
    assert "Duplicate keys, each with the same values: Amble" in result.stderr
    assert "kind has values that look alike but count as different: 'Hub' and 'hub'" in result.stderr
    assert "docks is compared as text, since not all its values are numbers: n/a" in result.stderr


def test_plan_ids_that_look_alike_are_reported(run):
    assert (
        "look alike but count as different: 'A1' and 'a1'"
        in run("plan,step,item\nA1,1,x\na1,2,y\n", None).stderr
    )


def test_values_stay_text_in_the_table(run):
    result = run("plan,step,item\n\x1b[2J,1,[bold]\x1b[31m\n\x1b[2J,2,b\n", None)
    assert '"[bold]\\u001b[31m"-b' in result.stdout
    assert "\x1b" not in result.stdout


STEPS = "plan,step,item\n1,1,Ashby\n"
LEGS = "plan,step,from,to\n1,1,Amble,Ashby\n"


@pytest.mark.parametrize(
    ("plans", "dimension", "options", "message"),
    [
        ("", None, [], "plans.csv: there are no plans"),
        ("plan,step,item\n", None, [], "plans.csv: there are no plans"),
        ("\n\n", None, ["--layout", "lines"], "plans.csv: there are no plans"),
        ("a,b\n\na,,b\n", None, ["--layout", "lines"], "line 3: a step of a plan is empty"),
        ("a,b\nb,c\n", None, [], "For one plan a line, use --layout lines"),
        (STEPS, None, ["--layout", "lines"], "leave out --layout lines"),
        ("plan,step,place\n1,1,a\n", None, [], "no column 'item'; its header is plan, step, place"),
        ("plan,step,from\n1,1,a\n", None, [], "Name the columns with --to-field"),
        ("plan,step,item,x,x\n1,1,a,1,2\n", None, [], "the header has 'x' twice"),
        (STEPS + "2,1,Corby\n1,01,Dover\n", None, [], "lines 2 and 4: plan 1 has step 1 twice"),
        (STEPS + "1,last,Dover\n", None, [], "line 3: step must number the steps, but 'last' is not"),
        (STEPS + "1,2,\n", None, [], "line 3: item is empty"),
        (LEGS + "1,2,Corby,Dent\n", None, [], "lines 2 and 3: plan 1 is broken: a leg ends at 'Ashby' but"),
        (STEPS, DEPOTS, ["--attribute", "regoin"], "no attribute 'regoin' (did you mean region?)"),
        (STEPS, DEPOTS + "Ashby,local,Alder,North,64\n", [], "lines 2 and 10: duplicate key 'Ashby'"),
        (STEPS, DEPOTS + ",hub,Alder,North,1\n", [], "line 10: depot is empty"),
        (STEPS, "depot\nAshby\n", [], "a key column and at least one attribute"),
        (STEPS, "id,depot\n1,Ashby\n", [], "whose key is its first column, id"),
        (STEPS, "depot;docks\nAshby;1.200\n", [], "line 2: '1.200' in docks may have decimals or thousands"),
        (STEPS, DEPOTS, ["--cut", "kind=S,5,L"], "line 2: a cut needs numbers in kind"),
        (STEPS, DEPOTS, ["--cut", "docks=5,10"], "a cut lists classes with a number between each two"),
        (STEPS, None, ["--cut", "docks=S,5,L"], "dimension is not set"),
        (STEPS, DEPOTS, ["--pattern", "hub+-"], "is not a pattern"),
    ],
)
def test_bad_input_names_its_cause(run, plans, dimension, options, message):
    result = run(plans, dimension, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
