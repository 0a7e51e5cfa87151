# Counts the words and pairs of words of generated lines.
function pick(n) { seed = (seed * 16807) % 2147483647; return seed % n }
BEGIN {
    seed = 1
    for (i = 0; i < 40000; i++) {
        line = ""
        for (j = 0; j < 8; j++) line = line " w" pick(30000)
        n = split(line, words, " ")
        for (j = 1; j <= n; j++) { count[words[j]]++; if (j > 1) pairs[words[j - 1], words[j]]++ }
    }
    for (pair in pairs) { split(pair, both, SUBSEP); total += count[both[1]] }
    print length(count), length(pairs), total
}
