"""Whether an answer, or a take of an enrolment, is fit to be used."""
