# Makes records, passes them through JSON text, and indexes them.
[range(50000) | {id: ., name: "user\(. * 7919 % 10007)", tags: ["a\(. % 13)", "b\(. % 101)"]}]
| tojson | fromjson
| sort_by(.name) | map(.tags |= join("+") | to_entries) | flatten | map(.value | tostring) | unique | length
