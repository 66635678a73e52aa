"""Made-up alarm logs, written the way that different kinds of system export them."""

import csv
import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

START = datetime(2026, 3, 2, tzinfo=UTC)
PARTS = ["Pitch", "Yaw", "Gearbox", "Converter", "Brake", "Grid", "Cooling", "Hydraulic"]
FAULTS = ["pressure low", "temperature high", "timeout", "overcurrent", "sensor fault"]


class Alarm(NamedTuple):
    """`row` counts from 1, and `dice` is a random number for the columns that mean nothing."""

    row: int
    unit: int
    kind: int
    on: datetime
    off: datetime
    dice: float

    @property
    def code(self):
        return 100 + self.kind * 37 % 900

    @property
    def part(self):
        return PARTS[self.kind % 8]

    @property
    def text(self):
        return f"{self.part} {FAULTS[self.kind // 8]}"

    @property
    def severity(self):
        return ["Warning", "Minor", "Major"][self.kind % 3]

    @property
    def seconds(self):
        return int((self.off - self.on).total_seconds())

    def pick(self, *choices):
        return choices[int(self.dice * 9973) % len(choices)]


def alarms(count=1500, units=12, days=40, step=5, kinds=40, cascades=0.4, seed=0):
    """Some types are far commoner than others, and some set off others about `step` seconds later."""
    rng, events = random.Random(seed), []
    weights = [1 / (rank + 1) for rank in range(kinds)]
    while len(events) < count:
        unit, at = rng.randrange(units), rng.uniform(0, days * 86_400)
        (kind,) = rng.choices(range(kinds), weights)
        events.append((at, unit, kind))
        while rng.random() < cascades:
            at, kind = at + step * rng.uniform(0.4, 1.6), (kind * 7 + 3) % kinds
            events.append((at, unit, kind))
    moments = [(START + timedelta(seconds=at), unit, kind) for at, unit, kind in sorted(events)]
    return [
        Alarm(row, unit, kind, on, on + timedelta(seconds=rng.lognormvariate(5, 2)), rng.random())
        for row, (on, unit, kind) in enumerate(moments, 1)
    ]


def write_table(path, rows, separator=",", title=""):
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(title)
        writer = csv.DictWriter(file, list(rows[0]), delimiter=separator)
        writer.writeheader()
        writer.writerows(rows)
    return path


def iso(moment):
    return f"{moment:%Y-%m-%d %H:%M:%S}"


#: For each style: the fields of its source, type and time, and the row of an alarm.
STYLES = {
    "wind farm": (
        ("wtg_num", "code", "time_on"),
        lambda a: {
            "wtg_num": 20 + a.unit,
            "code": a.code,
            "time_on": iso(a.on),
            "time_off": iso(a.off),
            "duration": a.off - a.on,
            "stop_cat": a.part,
            "description": a.text,
        },
    ),
    "one turbine": (
        ("none", "Code", "Timestamp start"),
        lambda a: {
            "Timestamp start": iso(a.on),
            "Timestamp end": a.pick(iso(a.off), "-"),
            "Status": a.severity,
            "Code": a.code,
            "Message": a.text,
            "Comment": "",
            "IEC category": ["Full Performance", "Forced outage"][a.kind % 2],
            "Acknowledged by": a.pick("ana", "bo", "cy"),
        },
    ),
    "end before start": (
        ("StationNr", "Alarmcode", "TimeOn"),
        lambda a: {
            "TimeOff": iso(a.off),
            "TimeOn": iso(a.on),
            "StationNr": 2304510 + a.unit,
            "Alarmcode": a.code,
            "Parameter": a.pick(*range(7)),
        },
    ),
    "two farms": (
        ("Wind Farm,Turbine", "Remark", "Time_Detected"),
        lambda a: {
            "Time_Detected": a.on.isoformat(timespec="seconds"),
            "Time_Reset": a.pick("", "", a.off.isoformat(timespec="seconds")),
            "Wind Farm": ["Hill", "Shore"][a.unit % 2],
            "Turbine": f"T{a.unit // 2:02}",
            "Remark": a.text,
        },
    ),
    "four columns of time": (
        ("Equipment", "Fault No", "Start Date,Start Time"),
        lambda a: {
            "End Date": f"{a.off:%m/%d/%Y}",
            "End Time": f"{a.off:%I:%M:%S %p}",
            "Start Date": f"{a.on:%m/%d/%Y}",
            "Start Time": f"{a.on:%I:%M:%S %p}",
            "Shift": "ABC"[a.on.hour // 8],
            "Equipment": f"Filler {a.unit}",
            "Type": a.severity,
            "Fault No": a.code,
            "Downtime (h)": round(a.dice, 2),
        },
    ),
    "German panel": (
        ("Anlage", "Meldungsnummer", "Datum,Uhrzeit"),
        lambda a: {
            "Nr.": a.row,
            "Datum": f"{a.on:%d.%m.%y}",
            "Uhrzeit": f"{a.on:%H:%M:%S},{a.on.microsecond // 1000:03}",
            "Klasse": a.severity,
            "Meldungsnummer": a.code,
            "Meldetext": a.text,
            "Anlage": f"Presse {a.unit}",
            "Wert": f"{a.dice * 80:.1f}".replace(".", ","),
        },
    ),
    "Spanish plant": (
        ("Equipo", "Alarma", "Fecha inicio"),
        lambda a: {
            "Fecha fin": f"{a.off:%d/%m/%Y %H:%M:%S}",
            "Fecha inicio": f"{a.on:%d/%m/%Y %H:%M:%S}",
            "Alarma": a.text,
            "Equipo": f"AG-{a.unit}",
            "Turno": a.on.hour // 8,
            "Viento": round(a.dice * 25),
        },
    ),
    "control system": (
        ("Unit", "Tag", "Event Time"),
        lambda a: {
            "Event Time": f"{a.on:%d-%b-%Y %H:%M:%S}.{a.on.microsecond // 1000:03}",
            "Event Type": "ALARM",
            "Source": "SCADA01",
            "Unit": f"U{a.unit}",
            "Tag": f"{a.part[0]}IC{a.code}.PV",
            "Priority": a.kind % 3 + 1,
            "Value": round(a.dice, 3),
            "Operator": a.pick("ana", "bo", "cy"),
        },
    ),
    "units of measure": (
        ("PLC", "AlarmName", "Raised"),
        lambda a: {
            "Raised": f"{a.on:%Y/%m/%d %H:%M:%S}",
            "PLC": f"10.0.0.{a.unit}",
            "AlarmName": a.text,
            "Limit": a.kind * 5,
            "Unit": ["bar", "°C", "s", "A", "V"][a.kind // 8],
            "Quality": 192,
        },
    ),
    "network manager": (
        ("Alarm Source", "Alarm ID", "Occurred On (NT)"),
        lambda a: {
            "Log Serial Number": 88_000_000 + 3 * a.row,
            "Severity": a.severity,
            "Alarm ID": a.code,
            "Name": a.text,
            "NE Type": ["RTN950", "BTS3900"][a.unit % 2],
            "Alarm Source": f"SITE_{a.unit:03}",
            "Location Information": f"Slot={a.pick(1, 2, 3)}, Port={a.row % 8}",
            "Type": ["Equipment", "Communication", "Environment"][a.kind % 3],
            "Occurred On (NT)": f"{a.on:%m/%d/%Y %H:%M:%S}",
            "Cleared On (NT)": f"{a.off:%m/%d/%Y %H:%M:%S}",
            "Clearance Status": a.pick("Cleared", "Uncleared"),
        },
    ),
    "event console": (
        ("Node", "AlertKey", "FirstOccurrence"),
        lambda a: {
            "Serial": 5_000_000_000 + a.row,
            "Node": f"core-{a.unit}.example.net",
            "NodeAlias": f"10.1.0.{a.unit}",
            "AlertGroup": a.part,
            "AlertKey": f"k{a.code}",
            "Summary": f"{a.text} on core-{a.unit}",
            "LastOccurrence": int(a.off.timestamp()),
            "FirstOccurrence": int(a.on.timestamp()),
            "Tally": a.pick(1, 1, 1, 2, 5),
            "Type": a.pick(1, 1, 13),
        },
    ),
    "host monitor": (
        ("Host", "Problem", "Time"),
        lambda a: {
            "Severity": a.severity,
            "Time": f"{a.on:%Y-%m-%d %I:%M:%S %p}",
            "Recovery time": f"{a.off:%Y-%m-%d %I:%M:%S %p}",
            "Status": a.pick("RESOLVED", "RESOLVED", "PROBLEM"),
            "Host": f"db{a.unit}",
            "Problem": a.text,
            "Duration": f"{a.seconds // 60}m",
            "Ack": a.pick("Yes", "No"),
            "Tags": f"class: {a.part}",
        },
    ),
    "parsed log": (
        ("Node", "EventId", "Timestamp"),
        lambda a: {
            "LineId": a.row,
            "Label": "-" if a.kind % 9 else "KERNEL",
            "Timestamp": int(a.on.timestamp()),
            "Date": f"{a.on:%Y.%m.%d}",
            "Node": f"R{a.unit:02}-M1",
            "Type": "RAS",
            "Component": a.part,
            "Level": a.severity,
            "Content": f"{a.text} at {a.dice:.5f}",
            "EventId": f"E{a.kind}",
            "EventTemplate": f"{a.text} at <*>",
        },
    ),
    "maintenance": (
        ("machineID", "errorID", "datetime"),
        lambda a: {
            "datetime": f"{a.on.month}/{a.on.day}/{a.on:%Y %I:%M:%S %p}",
            "machineID": a.unit,
            "errorID": f"error{a.kind % 5}",
            "model": f"model{a.unit % 4}",
            "age": a.unit % 7,
        },
    ),
    "work orders": (
        ("Functional Loc.", "Damage", "Malfunct. start,Malf.start (T)"),
        lambda a: {
            "Notification": 10_000_000 + a.row,
            "Installed": f"{2001 + a.unit}0115",
            "Functional Loc.": f"1000-PMP-{a.unit:02}",
            "Damage": a.text,
            "Malfunct. start": f"{a.on:%Y%m%d}",
            "Malf.start (T)": f"{a.on:%H:%M:%S}",
            "Reported by": a.pick("ana", "bo", "cy", "di"),
            "Cost": round(a.dice * 900),
        },
    ),
    "packaging": (
        ("serial", "alarm", "timestamp"),
        lambda a: {"timestamp": str(a.on)[:23], "alarm": a.kind, "serial": a.unit},
    ),
    "bird recorder": (
        ("none", "Com_Name", "Date,Time"),
        lambda a: {
            "Date": f"{a.on:%Y-%m-%d}",
            "Time": f"{a.on:%H:%M:%S}",
            "Com_Name": f"Bird {a.kind}",
            "Sci_Name": f"Avis {a.kind}",
            "Confidence": round(0.7 + a.dice * 0.3, 4),
            "Lat": 50.1,
            "Cutoff": 0.7,
            "Week": a.on.isocalendar().week,
        },
    ),
    "meaningless names": (
        ("c4", "c2", "c3"),
        lambda a: {
            "c0": a.row,
            "c1": int(a.off.timestamp() * 1000),
            "c2": a.code,
            "c3": int(a.on.timestamp() * 1000),
            "c4": a.unit,
            "c5": a.kind % 3,
            "c6": a.pick(*range(5)),
            "c7": a.unit % 2,
        },
    ),
    "meaningless names, relative times": (
        ("b", "a", "c"),
        lambda a: {
            "a": a.kind,
            "b": a.unit,
            "c": int((a.on - START).total_seconds()),
            "d": int((a.off - START).total_seconds()),
            "e": a.seconds,
        },
    ),
}
