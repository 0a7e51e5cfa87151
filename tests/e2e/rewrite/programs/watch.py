"""For gdb: prints the frames and variables at each stop of debugged.cc, on lines that start with @."""
import gdb

NAMES = ["shapes::leaf", "shapes::inner", "shapes::Box::area", "shapes::complain", "shapes::tail"]


def text_of(value):
    """Follows pointers, as those into the stack differ from run to run."""
    if value.type.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF):
        value = value.referenced_value()
    return "?" if value.is_optimized_out else str(value)


def print_variables(frame, depth):
    block = frame.block()
    while block:
        for symbol in block:
            if symbol.is_variable or symbol.is_argument:
                try:
                    text = text_of(symbol.value(frame))
                except gdb.error:
                    text = "?"
                print(f"@variable {depth}:{symbol.name}:{symbol.line} {text}")
        block = None if block.function else block.superblock


def print_stop():
    frame, depth = gdb.newest_frame(), 0
    print(f"@stop {frame.pc():#x}")
    while frame and frame.name() != "main":
        place = frame.find_sal()
        print(f"@frame {frame.name()} {place.symtab and place.symtab.filename}:{place.line}",
              "inlined" if frame.type() == gdb.INLINE_FRAME else "")
        print_variables(frame, depth)
        frame, depth = frame.older(), depth + 1


def watch(source):
    lines = [f"{source}:{number}" for number, line in enumerate(open(source), 1) if "// BREAK" in line]
    for place in lines + NAMES:
        gdb.Breakpoint(place)
    gdb.execute("run test")
    while gdb.selected_inferior().pid:
        print_stop()
        gdb.execute("continue")
