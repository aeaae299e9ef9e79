"""Reads the Perfetto export with the protobuf classes of the perfetto package."""

from collections import defaultdict, namedtuple

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from support import LMPROF, run

Slice = namedtuple("Slice", "track category name begin duration arguments flows")


def packets_of(recording, tmp_path):
    run(LMPROF, "export", recording.trace, "--to", "perfetto", "-o", tmp_path / "run.pftrace")
    return Trace.FromString((tmp_path / "run.pftrace").read_bytes()).packet


def lies_in(inner, outer):
    return (
        outer.begin <= inner.begin and inner.begin + inner.duration <= outer.begin + outer.duration
    )


def perfetto_counters(recording, tmp_path):
    names, values = {}, defaultdict(list)
    for packet in packets_of(recording, tmp_path):
        names[packet.track_descriptor.uuid] = packet.track_descriptor.name
        if packet.track_event.type == TrackEvent.TYPE_COUNTER:
            values[names[packet.track_event.track_uuid]].append(
                packet.track_event.double_counter_value
            )
    return values


def perfetto_slices(recording, tmp_path):
    packets = packets_of(recording, tmp_path)
    tracks, names, strings, events = {}, {}, {}, []
    for packet in packets:
        names |= {entry.iid: entry.name for entry in packet.interned_data.debug_annotation_names}
        for entry in packet.interned_data.debug_annotation_string_values:
            strings[entry.iid] = entry.str.decode()
        if packet.HasField("track_descriptor"):
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        elif packet.HasField("track_event") and packet.track_event.type != TrackEvent.TYPE_COUNTER:
            events.append((packet.timestamp, packet.track_event))

    # As Perfetto does it: sort by time, and pair each end with the last begin on its track.
    stacks, slices = defaultdict(list), []
    for time, event in sorted(events, key=lambda entry: entry[0]):
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            stacks[event.track_uuid].append((time, event))
            continue
        begin, opened = stacks[event.track_uuid].pop()
        arguments = {
            names[item.name_iid]: strings.get(item.string_value_iid, item.int_value)
            for item in opened.debug_annotations
        }
        track = tracks[event.track_uuid]
        slices.append(
            Slice(
                track,
                opened.categories[0],
                opened.name,
                begin,
                time - begin,
                arguments,
                list(opened.flow_ids),
            )
        )
    assert not any(stacks.values())
    return slices
