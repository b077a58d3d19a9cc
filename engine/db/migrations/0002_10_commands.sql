-- A held write keeps its verb's own arguments under `args`. Appending as text leaves its payload exact.
update waitrow.held set command = (left(command::text, -1) || ',"args":{"assert_claim":true}}')::json
where command ->> 'assert_claim' = 'true';
