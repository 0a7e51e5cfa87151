# Training input for perl: its own library turns documentation into text, and code back into source.
use strict;
use warnings;
use B::Deparse;
use Data::Dumper;
use Pod::Text;
use Text::Wrap qw(wrap);

my %words;
for my $module (qw(Getopt/Long.pm Math/BigInt.pm Test/More.pm File/Temp.pm CPAN.pm)) {
    my ($path) = grep { -f } map { "$_/$module" } @INC;
    my $parser = Pod::Text->new;
    $parser->output_string(\my $text);
    $parser->parse_file($path);
    $words{ lc $1 }++ while $text =~ /([A-Za-z]{3,})/g;
    print length $text, "\n";
}
print wrap('', '  ', sort { $words{$b} <=> $words{$a} || $a cmp $b } keys %words), "\n";
$Data::Dumper::Sortkeys = $Data::Dumper::Useperl = 1;
print Dumper(\%words);
print B::Deparse->new->coderef2text(Pod::Text->can($_)) for qw(new wrap reformat output item_common);
