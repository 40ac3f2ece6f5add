-- One row is a channel, a run of segments, a recording or a participant that intake renamed, repaired or left out.
SELECT study, dataset, kind, action, participant, recording, item, count, reason
FROM audit
ORDER BY study, dataset, action = 'renamed', kind, action, participant, recording, item;
