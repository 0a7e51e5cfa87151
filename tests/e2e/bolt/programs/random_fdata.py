#!/usr/bin/env python3
"""random_fdata.py FOLDER SEED COUNT [HEADING]: files that share most of their lines, in much the
same order. With no_lbr in the heading, they hold samples."""
import os, random, sys

folder, r, count = sys.argv[1], random.Random(sys.argv[2]), int(sys.argv[3])
heading = ''.join(line + '\n' for line in sys.argv[4:])
names = ['0 [unknown]', '1 f', '1 f/1', '2 f', '1 ff', r'1 operator\ new', r'1 odd\\', '1 f@PLT']
names += [f'1 _ZN4name5space{"x" * r.randrange(90)}{i}' for i in range(40)]


def place():
    return f'{r.choice(names)} {r.randrange(r.choice([2, 300, 1 << 40])):x}'


has_samples = 'no_lbr' in heading
keys = [place() if has_samples else f'{place()} {place()}' for _ in range(1500)]
os.makedirs(folder)
for i in range(count):
    chosen = [key for key in keys if r.random() < .8] + r.choices(keys, k=20)
    with open(f'{folder}/{i}.fdata', 'w') as file:
        file.write(heading)
        for key in chosen:
            mispredicted = '' if has_samples else f' {r.choice([0, 0, 7])}'
            print(f'{key}{mispredicted} {r.randrange(r.choice([2, 1000, 1 << 50]))}', file=file)
