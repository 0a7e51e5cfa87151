# Makes orders, groups them by customer, and reshapes each group.
[range(100000) | {customer: "c\(. * 48271 % 20011)", lines: [{item: "p\(. % 997)", price: (. % 89)}, {item: "q\(. % 31)", price: (. % 7)}]}]
| group_by(.customer)
| map({customer: .[0].customer, total: (map(.lines[].price) | add), items: (map(.lines[].item | ascii_upcase) | unique)})
| sort_by(-.total, .customer) | .[:5]
