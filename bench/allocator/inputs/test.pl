# Parses generated log lines into sessions, copies them, and ranks the users.
use strict;
my $seed = 7;
sub pick { ($seed = ($seed * 1103515245 + 12345) % 2147483648) % 1000003 % $_[0] }
sub copy {
    my ($value) = @_;
    return [map { copy($_) } @$value] if ref $value eq 'ARRAY';
    return { map { $_ => copy($value->{$_}) } keys %$value } if ref $value eq 'HASH';
    return $value;
}
my %sessions;
for (1 .. 150000) {
    my $line = sprintf "user%d GET /shop/%d/item/%d %d", pick(40000), pick(50), pick(9000), pick(5000);
    my ($user, $method, $path, $bytes) = split ' ', $line;
    push @{ $sessions{$user} }, { method => $method, path => [split '/', $path], bytes => $bytes };
}
my $snapshot = copy(\%sessions);
undef %sessions;
my %bytes;
for my $user (keys %$snapshot) { $bytes{$user} += $_->{bytes} for @{ $snapshot->{$user} } }
print "$_ $bytes{$_}\n" for (sort { $bytes{$b} <=> $bytes{$a} || $a cmp $b } keys %bytes)[0 .. 9];
