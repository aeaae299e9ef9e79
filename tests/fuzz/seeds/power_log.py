"""Logs in each layout, around 2026-01-02 03:04:05 UTC. The first byte chooses the flags."""

WORDS = [
    *(b"1e400", b"1e-400", b"9.9E+37", b"nan", b"N/A", b"mW", b"(ms)", b"(mA)", b"(V)", b"Wh"),
    *(
        b"elapsed",
        b"total",
        b"avg",
        b"peak",
        b"index",
        b"pm",
        b"utc",
        b"+09:00",
        b"1,250",
        b"46024",
    ),
    *(b"\xc2\xa0", b"\xff\xfe", b"\r\n", b'"', b"#"),
]

START = 1767323040
TEGRASTATS = "01-02-2026 03:04:0{n} RAM 8/62MB (lfb 8x4MB) VDD_IN 4{n}10mW/41mW POM_5V_GPU 5/5"
LAYOUTS = [
    (0, "time,watts", "{unix}.25,{n}.5"),
    (0, "Meter 3;2026-01-01\n\nZeit;Leistung [W];Notiz", "02.01.2026 03:04:0{n},5;{n},25;x"),
    (0, "Date\tTime\tI1\tU1\n\t\tmA\tV", "2-Jan-2026\t3:04:0{n} AM\t1,250.{n}\t5"),
    (0, "# timestamp Ibat (mA) Vbat (V)", "2026-01-02 03:04:0{n}+00:00 -{n}0 3.8"),
    (0, "when|Main Avg Power (mW)|Main Power (mW)", "Fri Jan 2 03:04:0{n} UTC 2026|{n}|1.{n}00"),
    (0, "", "Time,01-02-2026 03:04:0{n}.254,Watts,2.2{n},Volts,228.1,Amps,0.03"),
    (0, "time,power.draw", "03:04:05,{n}.1 W\n03:04:06,2 W"),
    (0, "", TEGRASTATS),
    (1, "t (ms),power_mW", "{n}000,{n}50"),
    (1, "elapsed,power_W", "0:00:0{n}.5,{n}"),
    (3, "time,power", "{n},{n}50"),
    (14, "epoch_ms;value", "{unix}000;1,{n}50"),
    (20, "time,channel,power (W)", "{unix},a,{n}\n{unix},b,2"),
]


def seeds():
    for flags, header, row in LAYOUTS:
        text = "\n".join([header, *(row.format(n=n, unix=START + n) for n in range(3, 9)), ""])
        yield bytes([flags]) + text.encode()
    yield bytes([flags]) + text.encode("utf-16")
