import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adlib import InputError, read_cohort
from adlib.data.cohorts import read_cohort_table
from adlib.data.values import read_numbers
from adlib.data.visits import in_visit_order

CLEAN = "participant_id,session_id,diagnosis,age,sex\n01,a,AD,80.25,M\n01,b,AD,81,M\nNA,a,CN,,F\n"


def test_identifiers_stay_text(write):
    table = read_cohort(write(CLEAN))
    assert table.participant_id.tolist() == ["01", "01", "NA"]
    assert table.age.tolist()[:2] == [80.25, 81]
    assert table.age.isna().tolist() == [False, False, True]
    assert table.columns.tolist() == ["participant_id", "session_id", "diagnosis", "age", "sex"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,\n"),
        CLEAN.replace("80.25", '"80,25"').replace(",,", ",n/a,"),
        "Export of 2 March, ward 4\n\n" + CLEAN,
        CLEAN.replace("participant_id", "Participant ID").replace("CN", "control"),
        CLEAN.replace(",M", ",male").replace("AD", "Alzheimer's disease").replace(",,", ",-4,"),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(write, text):
    pd.testing.assert_frame_equal(read_cohort(write(text)), read_cohort(write(CLEAN, "clean.csv")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("CN", "NC?"), "row 4: the diagnosis 'NC.' is unknown"),
        (CLEAN.replace("CN", "0"), "codes: .diagnosis"),
        (CLEAN.replace("81", "old"), "row 3, column 'age': 'old' is not a number"),
        (CLEAN.replace("81", "1941"), "row 3: 1941 is not an age"),
        (CLEAN.replace("80.25", "80,25"), "row 2: there are more cells than columns"),
        (CLEAN.replace("01,b", "01,a"), "rows 2, 3: participant '01' has one visit twice"),
        (CLEAN.replace("NA", ""), "row 4: there is no participant_id"),
        (CLEAN + "na,b,CN,,F\n", "more than one case"),
        (CLEAN.replace("diagnosis", "diagnose"), "no column 'diagnosis'"),
        (CLEAN.replace("sex", "Age"), "'age' appears twice"),
        (CLEAN.replace("01,b", '01,"b'), "quote here is not closed"),
        ("participant_id,session_id,diagnosis,split\np,1,AD,train\np,2,,test\n", "'p' is in two"),
        ("participant_id,diagnosis\n", "no rows"),
        ("", "no header"),
    ],
)
def test_a_fault_is_named_with_its_file_and_row(write, text, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read_cohort(write(text))


def test_stability_is_judged_before_any_visit_is_dropped(write):
    rows = "p,1,CN\np,2,MCI\nq,1,MCI\nr,1,AD\nr,2,\ns,1,CN\ns,2,AD\n"
    table = read_cohort_table(write("participant_id,session_id,diagnosis\n" + rows), {}, {})
    assert table.scans.participant_id.tolist() == ["r"]
    assert list(table.left_out.values()) == [1, 4, 1]


def test_other_columns_and_codes_can_be_mapped(write):
    table = read_cohort(
        write("Subject,Group\np,1\nq,2\n"),
        columns={"participant_id": "subject", "diagnosis": "Group"},
        codes={"diagnosis": {"1": "CN", "2": "AD"}},
    )
    assert table.diagnosis.tolist() == ["CN", "AD"]


def test_visits_are_ordered_by_age_or_else_naturally(write):
    rows = "p,m12,CN,\np,m6,CN,\np,sc,CN,\nq,a,AD,71\nq,b,AD,70\n"
    table = read_cohort(write("participant_id,session_id,diagnosis,age\n" + rows))
    assert in_visit_order(table).session_id.tolist() == ["sc", "m6", "m12", "b", "a"]


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=5), st.booleans(), st.booleans())
def test_numbers_survive_any_locale(cents, grouped, german):
    cells = [format(value / 100, ",.2f" if grouped else ".2f") for value in cents]
    if german:
        cells = [cell.translate(str.maketrans(",.", ".,")) for cell in cells]
    assert read_numbers("f", pd.DataFrame({"v": cells})).v.tolist() == [c / 100 for c in cents]


def test_an_ambiguous_number_follows_its_neighbours_or_is_refused():
    assert read_numbers("f", pd.DataFrame({"v": ["1,234", "5,5"]})).v[0] == 1.234
    assert read_numbers("f", pd.DataFrame({"v": ["1,234", "5.5"]})).v[0] == 1234
    with pytest.raises(InputError, match="two ways"):
        read_numbers("f", pd.DataFrame({"v": ["1,234", "5"]}))


@pytest.mark.parametrize("name", ["excel-de", "titled"])
def test_the_reference_tables_read_like_the_clean_one(shared, name):
    clean = read_cohort(shared / "cases/clean.csv")
    assert clean.participant_id.tolist() == ["007", "007", "012"]
    pd.testing.assert_frame_equal(read_cohort(shared / f"cases/{name}.csv"), clean)
