-- One row is a measured cell of an n x m grid beside the error curve that was fitted to the grid. A grid too
-- small for a back-test is left out.
SELECT * FROM recruitment_fit SEMI JOIN backtest USING (study, grid, dataset, test_dataset, model) ORDER BY ALL;
