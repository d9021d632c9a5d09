"""Cohort tables as their sources publish them. Every row here is invented."""

import io
from datetime import date

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adlib import InputError, read_cohort
from adlib.data import sheets, tables
from adlib.data.cohorts import read_cohort_table
from adlib.data.values import read_dates

ADNIMERGE = """RID,COLPROT,PTID,VISCODE,SITE,EXAMDATE,DX_bl,AGE,PTGENDER,DX,Years_bl
10893,ADNI3,900_S_10893,m24,900,2020-03-01,SMC,71.2,Male,CN,2.1
10893,ADNI3,900_S_10893,bl,900,2018-01-20,SMC,71.2,Male,CN,0
10893,ADNI3,900_S_10893,m12,900,2019-01-20,SMC,71.2,Male,,1
10893,ADNI3,900_S_10893,m36,900,2021-01-20,SMC,71.2,Male,,3
21,ADNI1,901_S_0021,bl,901,2006-01-20,AD,80,Female,,0
21,ADNI1,901_S_0021,m06,901,2006-07-20,AD,80,Female,Dementia,
22,ADNI1,901_S_0022,m24,901,2008-01-20,LMCI,66,Female,Dementia,2
23,ADNI1,901_S_0023,m48,901,2010-01-20,,66,Female,MCI to Dementia,4
"""
DXSUM = """PHASE,RID,VISCODE,VISCODE2,EXAMDATE,DXCURREN,DXCHANGE,DIAGNOSIS,DXDDUE
ADNI1,1,bl,bl,2006-01-02,1,-4,,
ADNI2,1,v06,m60,2011-01-02,,1.0,,
ADNI3,1,init,m132,2017-01-02,,,1,
ADNI3,1,y1,m132,2017-01-09,,,1,
ADNI2,2,v03,bl,2012-01-02,,3,,1
ADNI2,3,v11,m12,2012-01-02,,5,,1
ADNI3,4,bl,bl,2018-01-02,,,3,2
ADNI3,5,bl,bl,2018-01-02,-4,-4,-4,
"""
AIBL = "RID,SITEID,VISCODE,DXCURREN\n3,1,bl,1\n3,1,m18,1\n4,2,bl,3\n4,2,m18,7\n5,1,bl,2\n"
NACC = """NACCID,NACCADC,NACCVNUM,NACCAGE,SEX,NACCUDSD,NACCALZD,DIAGNOSIS
NACC000001,7,1,88,2,1,8,x
NACC000002,7,1,99,1,4,1,x
NACC000003,7,1,70,1,4,0,x
NACC000004,7,1,70,1,3,1,x
NACC000005,7,1,70,9,8,8,x
"""
OASIS1 = """ID,M/F,Hand,Age,Educ,SES,MMSE,CDR,eTIV,nWBV,ASF,Delay
OAS1_9001_MR1,F,R,74,2,3,29,0,1344,0.743,1.306,N/A
OAS1_9002_MR1,M,R,73,4,,27,0.5,1454,0.708,1.207,N/A
OAS1_9003_MR1,M,R,21,,,,,1588,0.803,1.105,N/A
OAS1_9003_MR2,M,R,21,,,,,1588,0.803,1.105,5
"""
OASIS2 = """Subject ID,MRI ID,Group,Visit,MR Delay,M/F,Age,EDUC,CDR
OAS2_9001,OAS2_9001_MR1,Demented,1,0,M,75,12,0.5
OAS2_9001,OAS2_9001_MR3,Demented,3,560,M,77,12,1
OAS2_9002,OAS2_9002_MR1,Converted,1,0,F,80,12,0
OAS2_9003,OAS2_9003_MR1,Nondemented,1,0,F,66,12,0
"""
CLINICADL = "participant_id\tsession_id\tdiagnosis\tage\tsex\nsub-AIBL7\tses-M000\tAD\t89+\tF\n"
CASES = {
    "ADNIMERGE": (
        ADNIMERGE,
        "900_S_10893 m24 CN 73.3 M, 900_S_10893 bl CN 71.2 M, 900_S_10893 m12 CN 72.2 M, "
        "901_S_0021 bl AD 80 F, 901_S_0021 m06 AD 80.5 F",
        [1, 2, 0],
    ),
    "ADNI's DXSUM": (DXSUM, "1 bl CN, 1 m60 CN, 1 m132 CN, 2 bl AD", [1, 1, 1, 1]),
    "AIBL": (AIBL, "3 bl CN, 3 m18 CN, 4 bl AD", [1, 0, 1]),
    "NACC": (NACC, "NACC000001 1 CN 88 F, NACC000002 1 AD 99 M", [0, 0, 3]),
    "OASIS-1": (OASIS1, "OAS1_9001 MR1 CN 74 F, OAS1_9002 MR1 AD 73 M", [2, 0, 0]),
    "OASIS-2": (
        OASIS2,
        "OAS2_9001 MR1 AD 75 M, OAS2_9001 MR3 AD 77 M, OAS2_9003 MR1 CN 66 F",
        [0, 1, 0],
    ),
    "a plain table": (CLINICADL, "sub-AIBL7 ses-M000 AD 89 F", [0, 0, 0]),
}


def in_short(scans):
    rows = scans[["participant_id", "session_id", "diagnosis", "age", "sex"]].to_numpy()
    cells = ([f"{c:g}" if isinstance(c, float) else c for c in row if pd.notna(c)] for row in rows)
    return ", ".join(map(" ".join, cells))


@pytest.mark.parametrize("name", CASES)
def test_a_download_is_recognised_and_its_rows_accounted_for(write, name):
    text, expected, left_out = CASES[name]
    table = read_cohort_table(write(text), {}, {})
    assert (table.fields.source.name, in_short(table.scans)) == (name, expected)
    assert list(table.left_out.values()) == left_out


@given(
    st.sampled_from(list(CASES)),
    st.sampled_from(",;\t"),
    st.sampled_from([str.upper, str.lower, lambda name: f" {name.replace('_', '.')} "]),
    st.sampled_from(["", "\ufeff", "Export, 3 March\n\n", "sep=;\n"]),
    st.randoms(),
)
def test_any_way_of_saving_a_download_reads_the_same(tmp_path_factory, name, mark, case, top, rng):
    text, expected, _ = CASES[name]
    table = pd.read_csv(io.StringIO(text), sep=None, engine="python", dtype=str, na_filter=False)
    table = table[rng.sample(list(table), table.shape[1])].rename(columns=case)
    if mark == ";":
        table = table.replace(r"(\d)\.(\d)", r"\1,\2", regex=True)
    path = tmp_path_factory.mktemp("saved") / "table.txt"
    path.write_bytes(
        (top + table.to_csv(sep=mark, index=False, lineterminator=f"{mark}\r\n")).encode()
    )
    assert in_short(read_cohort(path)) == expected


def test_the_reference_downloads(shared):
    assert in_short(read_cohort(shared / "cases/adnimerge.csv")) == (
        "999_S_90001 bl CN 70 F, 999_S_90001 m06 CN 70.5 F, 999_S_90001 m24 CN 72 F, "
        "999_S_90003 bl AD 80 M, 999_S_90003 m12 AD 81 M"
    )
    assert in_short(read_cohort(shared / "cases/nacc.csv")) == (
        "NACCX00001 1 CN 88 F, NACCX00002 1 AD 74 M"
    )


def test_a_study_can_overrule_a_source(write):
    table = read_cohort(
        write(ADNIMERGE),
        columns={"participant_id": "RID", "diagnosis": "DX_bl"},
        codes={"diagnosis": {"LMCI": "AD"}},
    )
    assert table.participant_id.tolist() == ["21", "21", "22"]


def test_aibls_three_tables_are_joined(write):
    joined = [
        write("RID,SITEID,VISCODE,PTGENDER,PTDOB\n3,1,bl,2,/1936\n4,2,bl,1,/1930\n", "people.csv"),
        write("RID,VISCODE,EXAMDATE\n3,bl,07/01/2007\n3,m18,01/01/2009\n4,bl,-4\n", "dates.csv"),
    ]
    table = read_cohort_table(write(AIBL), {}, {}, joined=joined)
    assert in_short(table.scans) == "3 bl CN 71 F, 3 m18 CN 72.5 F, 4 bl AD M"


def test_bids_sessions_are_followed(write, tmp_path):
    people = "participant_id\tsex\tage_bl\tdiagnosis_sc\nsub-1\tF\t70\tCN\nsub-2\tM\t75\tCN\n"
    path = write(people + "sub-3\tM\t80\tAD\nsub-emptyroom\tn/a\tn/a\tn/a\n", "participants.tsv")
    for person, last in (("sub-1", "CN"), ("sub-2", "MCI")):
        (tmp_path / person).mkdir()
        visits = f"session_id\tdiagnosis\tage\nses-M00\tCN\tn/a\nses-M018\t{last}\tn/a\n"
        write(visits, f"{person}/{person}_sessions.tsv")
    expected = "sub-1 ses-M00 CN 70 F, sub-1 ses-M018 CN 71.5 F, sub-3  AD 80 M"
    assert in_short(read_cohort(path)) == expected
    write(visits.replace("M018", "M000"), "sub-2/sub-2_sessions.tsv")
    with pytest.raises(InputError, match=r"3 of sub-2_sessions\.tsv: .* one visit twice"):
        read_cohort(path)


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "table.xlsx"
    book.active.append(["Notes", "none"])
    sheet = book.create_sheet("People")
    header = ["Participant ID", "diagnosis", "age", "date"]
    for row in (["Ward 4"], [], header, [7, "AD", 71.5, date(2020, 2, 1)], ["012", "CN", 68.0]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(path)
    assert in_short(read_cohort(path)) == "007  AD 71.5, 012  CN 68"
    assert read_cohort_table(path, {}, {}).fields.dates()[4] == pd.Timestamp("2020-02-01")
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="'People' and 'People Copy' could each be"):
        read_cohort(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="not a whole, unlocked xlsx"):
        read_cohort(path)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["02/01/2020", "13/01/2020"], "2020-01-02"),
        (["2/1/20", "1/13/20"], "2020-02-01"),
        (["02.01.2020", ""], "2020-01-02"),
        (["2020-01-02 00:00:00", "-4"], "2020-01-02"),
        (["02/01/2020", "03/01/2020"], None),
        (["13/01/2020", "01/13/2020"], None),
    ],
)
def test_a_date_follows_its_neighbours_or_is_refused(cells, first):
    if first:
        assert read_dates("f", pd.Series(cells))[0] == pd.Timestamp(first)
    else:
        with pytest.raises(InputError, match="Write dates as"):
            read_dates("f", pd.Series(cells))


def test_a_table_past_a_limit_is_refused(write, monkeypatch):
    with (path := write(AIBL)).open("ab") as file:
        file.truncate(sheets.MAX_MB * 10**6 + 1)  # which takes no room on the disk
    with pytest.raises(InputError, match="past the limit of 4,000 MB"):
        read_cohort(path)
    monkeypatch.setattr(tables, "MAX_ROWS", 4)
    with pytest.raises(InputError, match="past the limit of 4 rows"):
        read_cohort(write(AIBL))
