"""For gdb: runs the job that STOPS_JOB names, and records the frames and variables at each stop."""
import json
import os

import gdb

job = json.load(open(os.environ["STOPS_JOB"]))
SCALARS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)


def add_value(values, name, value, depth):
    kind = value.type.strip_typedefs()
    if kind.code in SCALARS:
        values[name] = None if value.is_optimized_out else int(value)
    elif depth < job["depth"] and kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF):
        add_value(values, name, value.referenced_value(), depth + 1)
    elif depth < job["depth"] and kind.code == gdb.TYPE_CODE_STRUCT:
        for field in kind.fields():
            add_value(values, f"{name}.{field.name}", value[field], depth + 1)


def variables_of(frame):
    values = {}
    try:
        block = frame.block()
    except RuntimeError:
        return values
    while block:
        for symbol in block:
            name = f"{symbol.name}:{symbol.line}"
            if (symbol.is_variable or symbol.is_argument) and name not in values:
                try:
                    add_value(values, name, symbol.value(frame), 0)
                except gdb.error:
                    pass
        block = None if block.function else block.superblock
    return values


def frames():
    frame = gdb.newest_frame()
    for _ in range(job["frames"]):
        place = frame.find_sal()
        file = place.symtab and os.path.basename(place.symtab.filename)
        yield {"place": f"{frame.name()} {file}:{place.line}", "values": variables_of(frame)}
        frame = frame.older()
        if not frame or not frame.name():
            break


stops = {place: [] for place in job["places"]}
hit = []
gdb.events.stop.connect(lambda event: hit.extend(getattr(event, "breakpoints", [])))
gdb.execute("set breakpoint pending on")
gdb.execute("handle SIGSEGV nostop noprint pass")
if job["socket"]:
    gdb.execute(f"set sysroot {job['sysroot']}")
    gdb.execute(f"set solib-search-path {job['libraries']}")
    gdb.execute(f"target remote {job['socket']}")
else:
    gdb.set_parameter("disable-randomization", not job["randomizes"])
    gdb.execute("starti")
places = {gdb.Breakpoint(place).number: place for place in job["places"]}
while gdb.selected_inferior().pid:
    for breakpoint in hit:
        recorded = stops[places[breakpoint.number]]
        pc = gdb.newest_frame().pc()
        in_copy = ".hone.text" in gdb.execute(f"info symbol {pc}", to_string=True)
        recorded.append({"in_copy": in_copy, "frames": list(frames())})
        breakpoint.enabled = len(recorded) < job["hits"]
    hit.clear()
    gdb.execute("continue")
json.dump({"stops": stops, "status": str(gdb.convenience_variable("_exitcode"))}, open(job["result"], "w"))
