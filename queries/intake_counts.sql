-- One row counts the channels, segments, recordings or participants that intake renamed, repaired or left out.
-- A channel that was renamed or left out counts once, however many recordings hold it.
SELECT study, dataset, kind, action, sum(if(kind = 'channel', 1, count))::BIGINT AS count
FROM audit
GROUP BY study, dataset, kind, action
ORDER BY study, dataset, action = 'renamed', kind, action;
