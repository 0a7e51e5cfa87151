"""Prints the requests of a server's workload.   requests.py postgres|redis train|test

The held-out input has other tables, keys and shares of each kind of request."""
import random
import sys
from collections.abc import Iterator

draw = random.Random(sys.argv[2]).randrange


def train_postgres() -> Iterator[str]:
    yield "CREATE TABLE account(id int PRIMARY KEY, branch int, balance bigint, note text)"
    yield "CREATE TABLE branch(id int PRIMARY KEY, name varchar(20), total numeric)"
    yield "CREATE TABLE history(account int, delta int, at timestamp)"
    yield "INSERT INTO account SELECT i, i % 50, 0, md5(i::text) FROM generate_series(1, 20000) i"
    yield "INSERT INTO branch SELECT i, 'b' || i, 0 FROM generate_series(0, 49) i"
    yield "CREATE INDEX ON account(branch)"
    yield "ANALYZE"
    for i in range(1000):
        key, delta = draw(1, 20001), draw(-5000, 5000)
        yield "BEGIN"
        yield f"UPDATE account SET balance = balance + {delta} WHERE id = {key}"
        yield f"SELECT balance, note FROM account WHERE id = {key}"
        yield f"UPDATE branch SET total = total + {delta} WHERE id = {key % 50}"
        yield f"INSERT INTO history VALUES ({key}, {delta}, '2020-01-01')"
        yield "COMMIT"
        if i % 5 == 0:
            yield ("SELECT name, count(*), sum(balance) FROM account a JOIN branch b ON b.id = a.branch "
                   f"WHERE a.id BETWEEN {key} AND {key + 20} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3")
            yield f"DELETE FROM account WHERE id = {draw(20000)} AND note LIKE 'a%'"


def test_postgres() -> Iterator[str]:
    yield "CREATE TABLE item(id bigint PRIMARY KEY, title text, price numeric, stock int)"
    yield "CREATE TABLE sale(id int PRIMARY KEY, item bigint, amount int)"
    yield "CREATE INDEX ON sale(item)"
    yield "INSERT INTO item SELECT i, 'item ' || i * 7, i % 97 + 0.5, 100 FROM generate_series(1, 3000) i"
    yield "ANALYZE item"
    for i in range(700):
        key = draw(1, 3001)
        yield f"SELECT title, price FROM item WHERE id = {draw(3000)}"
        yield f"INSERT INTO sale VALUES ({i}, {key}, {draw(1, 9)})"
        yield f"UPDATE item SET stock = stock - 1 WHERE id = {key} AND stock > 0"
        yield f"SELECT title, sum(amount * price) FROM sale JOIN item ON item.id = item WHERE item = {key} GROUP BY 1"
        yield f"SELECT id, stock FROM item WHERE id > {key} ORDER BY id LIMIT 3"
        if i % 7 == 0:
            yield f"DELETE FROM sale WHERE id = {draw(i + 1)}"


def redis(keys: int, rounds: int) -> Iterator[str]:
    shapes = ["SET s:{k} v{v}", "GET s:{k}", "INCR n:{k}", "LPUSH l:{k} {v}", "RPOP l:{k}", "LRANGE l:{k} 0 9",
              "SADD t:{k} m{v}", "SISMEMBER t:{k} m{v}", "HSET h:{k} f{v} {k}", "HGETALL h:{k}", "DEL s:{k}",
              "ZADD z:{k} {v} m{v}", "ZRANGE z:{k} 0 4 WITHSCORES", "EXPIRE s:{k} 5000", "MGET s:{k} n:{k}"]
    mix = [shape for shape in shapes for _ in range(draw(1, 6))]
    for _ in range(rounds):
        yield mix[draw(len(mix))].format(k=draw(keys), v=draw(1000))


if sys.argv[1] == "postgres":
    print("\n".join(train_postgres() if sys.argv[2] == "train" else test_postgres()))
else:
    for request in redis(*((5000, 100000) if sys.argv[2] == "train" else (20000, 200000))):
        print(f"*{len(request.split())}", *(f"${len(word)}\r\n{word}" for word in request.split()),
              sep="\r\n", end="\r\n")
