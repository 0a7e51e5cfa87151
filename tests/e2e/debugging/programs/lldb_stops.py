"""For lldb: runs the job that STOPS_JOB names, and records the frames and variables at each stop."""
import json
import os

import lldb

job = json.load(open(os.environ["STOPS_JOB"]))


def add_value(values, name, value, depth):
    flags = value.GetType().GetCanonicalType().GetTypeFlags()
    if flags & (lldb.eTypeIsPointer | lldb.eTypeIsReference):
        if depth < job["depth"] and value.GetError().Success():
            add_value(values, name, value.Dereference(), depth + 1)
    elif flags & (lldb.eTypeIsInteger | lldb.eTypeIsEnumeration):
        error = lldb.SBError()
        number = value.GetValueAsSigned(error)
        values[name] = number if error.Success() else None
    elif depth < job["depth"] and flags & (lldb.eTypeIsStructUnion | lldb.eTypeIsClass):
        for field in value:
            add_value(values, f"{name}.{field.name}", field, depth + 1)


def describe(frame):
    values = {}
    for value in frame.GetVariables(True, True, False, True):
        add_value(values, f"{value.name}:{value.GetDeclaration().line}", value, 0)
    place = frame.line_entry
    return {"place": f"{frame.name} {place.file.basename}:{place.line}", "values": values}


def frames(thread):
    for index in range(job["frames"]):
        frame = thread.GetFrameAtIndex(index)
        if not frame.name:
            break
        yield describe(frame)


def set_breakpoint(target, place):
    file, _, line = place.rpartition(":")
    if line.isdigit():
        return target.BreakpointCreateByLocation(file, int(line))
    return target.BreakpointCreateByName(place)


def start(debugger, target):
    error = lldb.SBError()
    if job["socket"]:
        return target.ConnectRemote(debugger.GetListener(), f"unix-connect://{job['socket']}", "gdb-remote", error)
    launch = target.GetLaunchInfo()
    launch.SetLaunchFlags(lldb.eLaunchFlagStopAtEntry | (0 if job["randomizes"] else lldb.eLaunchFlagDisableASLR))
    return target.Launch(launch, error)


def __lldb_init_module(debugger, _):
    debugger.SetAsync(False)
    target = debugger.GetSelectedTarget()
    stops = {place: [] for place in job["places"]}
    process = start(debugger, target)
    signals = process.GetUnixSignals()
    signals.SetShouldStop(signals.GetSignalNumberFromName("SIGSEGV"), False)
    places = {set_breakpoint(target, place).id: place for place in job["places"]}
    while process.Continue().Success() and process.state == lldb.eStateStopped:
        for thread in process:
            if thread.stop_reason != lldb.eStopReasonBreakpoint:
                continue
            numbers = {thread.GetStopReasonDataAtIndex(i) for i in range(0, thread.GetStopReasonDataCount(), 2)}
            for number in numbers & places.keys():
                recorded = stops[places[number]]
                in_copy = thread.GetFrameAtIndex(0).addr.section.name == ".hone.text"
                recorded.append({"in_copy": in_copy, "frames": list(frames(thread))})
                target.FindBreakpointByID(number).enabled = len(recorded) < job["hits"]
    json.dump({"stops": stops, "status": str(process.exit_state)}, open(job["result"], "w"))
