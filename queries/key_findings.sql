-- One row is a finding, with its caveat and the SQL that gives its numbers.
SELECT * FROM findings ORDER BY study, rank;
