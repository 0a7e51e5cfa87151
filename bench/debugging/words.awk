# Uses much of libc: regular expressions, allocation, sorting, formats and times.
{
    for (i = 1; i <= NF; i++) {
        word = tolower($i)
        if (match(word, /^([a-z]+)(ing|ed|s)[.,;]?$/, parts))
            stems[parts[1]] += length(parts[2]) / 3
        text = text sprintf("%8.3e %-12s %x|", i / 7, word, NR)
    }
    text = gensub(/([0-9]+)\.([0-9]+)/, "\\2,\\1", "g", substr(text, length(text) - 300))
    total += strtonum(NR ".25e1") + mktime("2020 01 01 00 00 " NR % 60, 1) % 7
    stamp = strftime("%A %d %B %Y %T", NR * 86400, 1)
}
END {
    count = asorti(stems, sorted)
    for (i = 1; i <= count; i++)
        printf "%s %.4f\n", sorted[i], stems[sorted[i]]
    print total, stamp, text
}
