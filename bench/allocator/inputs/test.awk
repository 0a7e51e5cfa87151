# Groups generated orders by customer and product, and sorts the groups.
function pick(n) { seed = (seed * 48271) % 2147483647; return seed % n }
BEGIN {
    seed = 7
    for (i = 0; i < 400000; i++) {
        split(sprintf("c%d,p%d,%d", pick(50000), pick(2000), pick(500)), field, ",")
        orders[field[1]][field[2]] = orders[field[1]][field[2]] ";" field[3]
        history[field[2]] = substr(history[field[2]], 1, 200) field[1]
    }
    for (customer in orders)
        for (product in orders[customer]) rows[toupper(product) "/" customer] = orders[customer][product]
    delete orders
    n = asorti(rows, sorted)
    print n, sorted[1], rows[sorted[n]], length(history)
}
