#!/usr/bin/env bash
# The page of a tuned binary shows the figures of the result, and its names stay text.
. "$(dirname "$0")/../common.sh"
. "$HERE/browser.bash"

gcc -O2 -fno-ipa-cp "$TESTS/e2e/perf/programs/misjudged.c" -o plain
objcopy --redefine-sym 'step=</script><b>' plain app
hone tune app -o fast --runs 3 --skip other --report page.html --json -- {} 80000 >result.json
browse page.html <<'END'
log('cards', all('.card b').map(figure => figure.textContent).join('|'));
log('runs', all('.runs .run').length);
log('painted', all('canvas').map(map => map.getContext('2d').getImageData(0, 0, map.width, map.height).data.some(Boolean)));
log('rows', all('table').slice(0, 2).flatMap(table => [...table.rows].map(rowText)).join('; '));
log('hottest', firstRow());
press('Calls'); press('Calls');
log('least called', lastTable().tBodies[0].rows[0].cells[1].textContent);
search('OTHER');
log('found', firstRow());
log('markup', all('td b').length);
END
expect_match seen.txt "^cards: $(printf %.3f "$(jq .cpu_time.speed_up result.json)")[^|]*\|[^+|]+%\|"
expect_match seen.txt '^runs: 6$'
expect_match seen.txt '^painted: true,true$'
taken=$(jq -r '.optimization | "\(.before.taken_branches)|\(.after.taken_branches)"' result.json)
tr -d , <seen.txt | grep -F "; taken branches|$taken|"
expect_match seen.txt "^rows: .*\|1\|$(jq -r '.optimization.left_alone[0].reason' result.json)\|other"
expect_match seen.txt '^hottest: [0-9.]+%\|70,000\|.*\|</script><b>\|$'
expect_match seen.txt '^least called: [01]$'
expect_match seen.txt '^found: [0-9.]+%\|10,000\|.*\|other\|.'
expect_match seen.txt '^markup: 0$'

expect_failure 1 'no/page.html' hone tune app -o out --report no/page.html -- touch ran {}
expect_failure 1 'a file of its own' hone tune app -o out --report ./app -- touch ran {}
[[ ! -e ran && ! -e out ]]
