-- One row is a paired comparison of two conditions, with its interval and a p-value corrected by Holm's method.
SELECT * FROM comparisons ORDER BY study, grid, p_holm, COLUMNS(*);
