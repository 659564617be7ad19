-- memory_write used to replace, and now only creates unless its mode says otherwise.
-- Every stored workflow gets "mode: replace", so that it goes on doing what it did.
-- That takes a YAML parser, so the work is done by keepWritesReplacing, in Go.
SELECT 1;
