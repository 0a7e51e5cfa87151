# Held-out input for perl: JSON, big numbers and manual pages, all in pure Perl.
use strict;
use warnings;
use JSON::PP;
use Math::BigFloat lib => 'Calc';
use Pod::Man;

my $json = JSON::PP->new->canonical->pretty;
my @records = map { { id => $_, name => "item \"$_\"", tags => [ map { $_ * 1.5 } 1 .. $_ % 7 ] } } 1 .. 4000;
print $json->encode($json->decode($json->encode(\@records)));
print Math::BigFloat->bpi(400)->bsqrt(400), "\n";
for my $module (qw(Archive/Tar.pm Benchmark.pm Text/Balanced.pm Tie/File.pm HTTP/Tiny.pm)) {
    my ($path) = grep { -f } map { "$_/$module" } @INC;
    my $parser = Pod::Man->new(date => 'today');
    $parser->output_string(\my $page);
    $parser->parse_file($path);
    print $page;
}
