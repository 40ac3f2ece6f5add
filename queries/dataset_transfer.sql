-- One row is one of three scores of a model: on another dataset, within the one that it was fitted on, or within that
-- other one. `scored` says which, and with how many channels.
WITH sides AS (
    SELECT
        transfers.* EXCLUDE (
            score, score_low, score_high, within_train, within_train_low, within_train_high, within_test,
            within_test_low, within_test_high, loss, loss_low, loss_high
        ),
        unnest([
            format('fitted on {} ({} channels), tested on {} ({} channels)',
                transfers.dataset, train_channels, test_dataset, test_channels),
            format('within {} ({} channels)', transfers.dataset, own.n_channels),
            format('within {} ({} channels)', test_dataset, other.n_channels)
        ]) AS scored,
        unnest([score, within_train, within_test]) AS mean,
        unnest([score_low, within_train_low, within_test_low]) AS low,
        unnest([score_high, within_train_high, within_test_high]) AS high
    FROM transfers
    LEFT JOIN montages AS own
        ON (own.study, own.dataset, own.montage) = (transfers.study, transfers.dataset, test_montage)
    LEFT JOIN montages AS other
        ON (other.study, other.dataset, other.montage) = (transfers.study, test_dataset, test_montage)
)
SELECT * FROM sides WHERE mean IS NOT NULL ORDER BY ALL;
