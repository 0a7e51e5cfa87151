# Builds an index of generated documents, queries it and throws it away.
use strict;
my $seed = 1;
sub pick { ($seed = ($seed * 1103515245 + 12345) % 2147483648) % 1000003 % $_[0] }
for my $round (1 .. 2) {
    my (%index, @documents);
    for my $id (0 .. 14999) {
        my @words = map { "w" . pick(60000) } 1 .. 12;
        push @documents, { id => $id, text => join(" ", @words), words => [@words] };
        push @{ $index{$_} }, $documents[-1] for @words;
    }
    my $total = 0;
    for my $word (sort keys %index) {
        $total += length uc $_->{text} for @{ $index{$word} };
    }
    print "$round $total\n";
}
