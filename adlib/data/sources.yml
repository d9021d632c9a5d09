# The tables that are read as downloaded. A table is of the first source whose `marks` it all has,
# with a column for the participant and one for the diagnosis or, in a list of images, the date.
#
# Each field lists its columns, and a row takes the first that is filled. `A+B` joins columns with
# a hyphen. A column can have codes, where * is any other value and ~ is a missing one. `patterns`
# cut a field out of its cell.
#
#   baseline_diagnosis  counts where the baseline visit has no diagnosis of its own
#   earlier_diagnosis   is another that the person has had
#   cause               is whether a dementia is AD
#   years, months       are since `baseline_age`
cohorts:
  a plain table:
    marks: [participant_id]
    fields:
      participant_id: {participant_id: }
      session_id: {session_id: }
      diagnosis: {diagnosis: }
      baseline_diagnosis:
        diagnosis_bl: &at_entry {SMC: CN, Patient: ~}
        diagnosis_sc: *at_entry
      age: {age: }
      baseline_age: {age_bl: }
      sex: {sex: }
      site: {site: }
      split: {split: }
      date: {date: , examination_date: }

  ADNIMERGE:
    marks: [DX]
    # It has a row for every visit, and some visits make no diagnosis.
    fills_gaps: true
    fields:
      participant_id: &adni_person {PTID: , RID: }
      session_id: {VISCODE: }
      diagnosis:
        DX: {NL to MCI: other, Dementia to MCI: other, MCI to NL: CN, Dementia to NL: CN, MCI to Dementia: AD, NL to Dementia: AD}
      earlier_diagnosis:
        DX: {NL to MCI: CN, Dementia to MCI: AD, MCI to NL: other, Dementia to NL: AD, MCI to Dementia: other, NL to Dementia: CN, "*": ~}
      baseline_diagnosis: {DX_bl: *at_entry}
      baseline_age: {AGE: }
      years: {Years_bl: }
      months: {Month_bl: }
      sex: &adni_sex {PTGENDER: &one_is_male {1: M, 2: F}}
      site: {SITE: }
      date: {EXAMDATE: }

  ADNI's DXSUM:
    marks: [VISCODE2]
    repeats_visits: true
    american_dates: true
    fields: &dxsum
      participant_id: *adni_person
      session_id: {VISCODE2: , VISCODE: }
      diagnosis:
        DIAGNOSIS: &in_order {1: CN, 2: other, 3: AD}
        DXCURREN: *in_order
        DXCHANGE: {1: CN, 7: CN, 9: CN, 2: other, 4: other, 8: other, 3: AD, 5: AD, 6: AD}
      earlier_diagnosis:
        DXCHANGE: {4: CN, 6: CN, 5: other, 7: other, 8: AD, 9: AD, "*": ~}
      cause: {DXDDUE: {2: other, "*": AD}}
      sex: *adni_sex
      birth_year: &born {PTDOBYY: , PTDOB: }
      site: {SITEID: }
      date: {EXAMDATE: }
    patterns: &year {birth_year: '(\d{4})'}

  # Without VISCODE2, ADNI's has the phase, which AIBL's lacks.
  ADNI's DXSUM without VISCODE2:
    marks: [Phase, VISCODE]
    repeats_visits: true
    american_dates: true
    fields: *dxsum
    patterns: *year

  AIBL:
    marks: [VISCODE, DXCURREN]
    american_dates: true
    fields:
      participant_id: {RID: }
      session_id: {VISCODE: }
      diagnosis: {DXCURREN: {1: CN, 2: other, 3: AD, "*": ~}}
      sex: *adni_sex
      birth_year: *born
      site: {SITEID: }
      date: {EXAMDATE: }
    patterns: *year

  NACC:
    marks: [NACCALZD]
    fields:
      participant_id: {NACCID: }
      session_id: {NACCVNUM: }
      diagnosis: {NACCUDSD: {1: CN, 2: other, 3: other, 4: AD, 8: other}}
      cause: {NACCALZD: {1: AD, "*": other}}
      age: {NACCAGE: }
      sex: {SEX: &nacc_sex {1: M, 2: F, 8: ~, 9: ~}, NACCSEX: *nacc_sex}
      site: {NACCADC: }
      date: {VISITYR+VISITMO+VISITDAY: }

  OASIS-2:
    marks: [MRI ID]
    fields:
      participant_id: {Subject ID: }
      session_id: {MRI ID: }
      diagnosis: {CDR: &rating {0: CN, 0.5: AD, 1: AD, 2: AD, 3: AD}, Group: }
      earlier_diagnosis: {Group: }
      age: {Age: }
      sex: {M/F: }
    patterns: {session_id: '(?:_|^)([^_]*)$'}

  OASIS-1:
    marks: [M/F, CDR]
    fields:
      participant_id: {ID: }
      session_id: {ID: }
      diagnosis: {CDR: *rating}
      age: {Age: }
      sex: {M/F: }
    patterns: {participant_id: '^(.*?)(?:_MR\d+)?$', session_id: '_(MR\d+)$'}

images:
  a LONI collection:
    marks: [Image Data ID]
    american_dates: true
    fields:
      participant_id: {Subject: }
      image_id: {Image Data ID: }
      date: {Acq Date: }
      description: {Modality+Description: , Description: }
      age: {Age: }
      sex: {Sex: {U: ~, X: ~}}

  NACC's MRI table:
    marks: [NACCMRFI]
    fields:
      participant_id: {NACCID: }
      image_id: {NACCMRFI: }
      date: {MRIYR+MRIMO+MRIDY: }
    patterns: {image_id: '^(.*?)(?:\.zip)?$'}

  a plain list:
    marks: [image_id]
    fields:
      participant_id: {participant_id: }
      image_id: {image_id: }
      date: {date: }
