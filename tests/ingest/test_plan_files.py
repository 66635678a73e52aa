import pytest

from stream_app.errors import BadInput
from stream_app.ingest.tables.plans import load_plans
from stream_app.settings import Settings


@pytest.fixture
def plans(tmp_path):
    def plans(text, **options):
        (tmp_path / "plans").write_text(text, encoding="utf-8")
        planbase = load_plans(tmp_path / "plans", Settings(**options)).planbase
        return [planbase[at] for at in range(len(planbase))]

    return plans


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("wash dry  fold\nwash\n", [["wash", "dry", "fold"], ["wash"]]),
        ("New York,Boston\nNew\u00a0York\n", [["New York", "Boston"], ["New York"]]),
        ("@CONVERTED_FROM_TEXT\n4 -1 9 -1 -2\n5 4 -1 9 -2\n", [["4", "9"], ["4+5", "9"]]),
    ],
)
def test_one_plan_a_line(plans, text, expected):
    assert plans(text, layout="lines") == expected


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "plan,item,at\np,c,2026-03-01T08:30Z\np,a,2026-03-01T09:00+01:00\np,b,2026-03-01T08:00Z",
            {"step_field": "at"},
        ),
        ("plan,item,Timestamp\np,c,02/01/2026\np,a,01/02/2026\np,b,01/13/2026", {}),
        ("plan,item,date,time\np,c,2026-03-02,07:00\np,a,2026-03-01,9:00\np,b,2026-03-01,10:00", {}),
        (
            "plan,item,d,t\np,c,2.3.26,7\np,a,1.3.26,9\np,b,1.3.26,10",
            {"step_field": "d,t", "time_format": "%d.%m.%y %H"},
        ),
        ("site,job,step,item\nx,1,3,c\nx,1,1,a\nx,1,2,b", {"plan_field": "site,job"}),
    ],
)
def test_steps_are_ordered_by_time_and_ties_by_row(plans, text, options):
    assert plans(text, **options) == [["a", "b", "c"]]


def test_a_step_whose_time_is_unclear_is_refused(plans):
    with pytest.raises(BadInput, match=r"line 2.*time_format"):
        plans("plan,item,time\np,a,01/02/2026\n")
    with pytest.raises(BadInput, match=r"line 3.*'later'"):
        plans("plan,item,time\np,a,2026-03-01\np,b,later\n")
