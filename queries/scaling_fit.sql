-- One row is a measured cell of an n x m grid beside the error curve that was fitted to the grid.
SELECT * FROM recruitment_fit ORDER BY ALL;
