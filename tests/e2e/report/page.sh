#!/usr/bin/env bash
# The page works in Chromium, with no error, and names stay text.
. "$(dirname "$0")/common.sh"
. "$HERE/browser.bash"

printf '%s\n' :ir '</script><b>' 1 1 30 '<!--"&amp;' 1 1 20 _ZN1a1bEv 1 1 10 >odd.proftext
hone report app.heap perf.data odd.proftext -o page.html
expect_no_match page.html '(src|href)="[^d]|https?:|url\('
browse page.html <<'END'
log('heap', firstRow());
log('wide', frame('void leak<long>(int)').style.width);
log('hidden', frame('void leak<short>(int)') === undefined);
chooseMetric('Allocations');
search('LEAK<');
log('matches', `${lastTable().tBodies[0].rows.length} ${all('.flame .found').length} ${firstRow()}`);
press('Self');
log('sorted', firstRow());

press('perf.data');
search('descend');
log('recursive', firstRow());
frame('spin(long)').click();
log('zoomed', `${frame('spin(long)').style.width} ${all('.flame .outer.found').length}`);
frame('all').click();
log('back', all('.flame .outer').length);

press('odd.proftext');
log('names', all('td.name').map(cell => cell.textContent).join(' '));
log('markup', all('td b').length);
END
expect_match seen.txt '^heap: .*\|781 KiB\|void leak<long>\(int\)$'
expect_match seen.txt '^wide: (9[0-9]|100)'
expect_match seen.txt '^hidden: true$'
expect_match seen.txt '^matches: 2 1 .*\|100,000\|void leak<long>'
expect_match seen.txt '^sorted: .*\|7\|void leak<short>'
expect_match seen.txt '^recursive: [0-9.]+%\|([89][0-9]|100)\.[0-9]+%\|.*descend\(int, long\)\|app$'
expect_match seen.txt '^zoomed: 100% 3$'
expect_match seen.txt '^back: 0$'
expect_match seen.txt '^names: </script><b> <!--"&amp; a::b\(\)$'
expect_match seen.txt '^markup: 0$'

hone report a.profraw b.profraw -o page.html
browse page.html <<<"search('spin'); log('change', firstRow());"
expect_match seen.txt '^change: [^+0-9]+9[0-9.]+\|9[0-9.]+%\|0\.[0-9]+%\|1,001\|11\|spin\(long\)$'

# However large the profile, the page keeps to its size and says what it left out.
awk 'BEGIN { print ":ir"; for (i = 1; i <= 60000; i++) printf "f%0300d\n1\n1\n%d\n", i, i }' >large.proftext
hone report large.proftext -o page.html
(($(stat -c %s page.html) < 10000000))
expect_match page.html '"omitted":[1-9]'
