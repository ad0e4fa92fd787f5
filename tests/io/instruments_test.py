"""Tables laid out as oscilloscopes, loggers and filter designers export them."""

import itertools
import unittest
from collections.abc import Iterable

import numpy as np
from io_case import Case

SETTINGS = ["Record Length,24", "Sample Interval,2e-06", ",", "Source,CH1", "Vertical Units,V", "Note,"]


def lines(pattern: str, *columns: Iterable[object]) -> str:
    return "".join(pattern.format(*row) + "\n" for row in zip(*columns, strict=True))


class Tables(Case):
    def setUp(self) -> None:
        super().setUp()
        self.t = np.arange(24) * 2e-6
        self.v, self.w = self.random.normal(size=(2, 24)).round(3)

    def check(self, text: str, expected: object, *options: str) -> None:
        for spelling in (text, text.replace(",", ";").replace("\n", "\r\n"), text.replace(",", "\t")):
            for source in (self.file("in.csv", spelling), spelling.encode()):
                with self.subTest(spelling[:200]):
                    self.assert_same(self.read(source, *options), expected)

    def test_settings_above(self) -> None:
        for head in [
            "Model,X1\nFirmware,1.35\n\nScale,0.001,\nOffset,0,0\nLabel,,\nTIME,CH1,CH2\n",
            "TIME,CH1,CH2\nUnit,V,V\nProbe,10,10\nOffset,0.5,0\n",
            "Segments,1,SegmentSize,24\nSegment,TrigTime,Since,Last\n#1,01-Jan-2020 12:00:00,0,0\nTIME,CH1,CH2\n",
            "TIME,CH1,CH2\n(s),(V),(V)\n\n",
            "TIME,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-3e-07,2e-06\n",
            "".join(f"Setting {k},{k}\n" for k in range(60)) + "TIME,CH1,CH2\n",
        ]:
            for end in ("", ",", ",,,"):
                text = head + lines("{},{},{}" + end, self.t, self.v, self.w)
                self.check(text, np.c_[self.t, self.v, self.w])
                self.assertIn("before the samples", self.messages)
                self.check(text, self.w, "column=CH2")

    def test_header_rows_with_empty_cells(self) -> None:
        self.check("TIME,N,CH1\ns,,V\n" + lines("{},{},{}", self.t, self.v, self.w), np.c_[self.t, self.v, self.w])
        # Campbell Scientific's TOA5, whose first line has eight cells, however many columns follow.
        for more in (0, 4, 7):
            text = '"TOA5","mast","CR1000","1","Std.1","CPU:a.CR1","2","Minute"\n'
            text += '"TIMESTAMP","RECORD","Battery","Air"' + "".join(f',"T({k})"' for k in range(more)) + "\n"
            text += '"TS","RN","Volts","Deg C"' + ',""' * more + '\n"","","Min","Avg"' + ',"Smp"' * more + "\n"
            text += lines('"2020-01-01 00:{0:02}:00",{0},{1},{2}' + ',"NAN"' * more + "", range(24), self.v, self.w)
            self.check(text, self.w, "column=Air")
            self.check(text, np.c_[np.arange(24), self.v, self.w, np.full((24, more), np.nan)])
            self.assertIn("('TIMESTAMP')", self.messages)

    def test_settings_above_one_column(self) -> None:
        for pattern, head in itertools.product(["{}", "{},"], ["Length,4\n" * 9, "Length,4,\nRate,1e6,\nData,\n"]):
            self.check(head + lines(pattern, self.v[:4]), self.v[:4])

    def test_settings_beside(self) -> None:
        settings = SETTINGS + [","] * 18
        for text in [
            lines("{},,{:17.12f},{:10.5f},", settings, self.t, self.v),
            lines("{},{},{:.12f},{}", settings, ["Points", "s"] + [""] * 22, self.t, self.v),
            "Model,X1,,Source,CH1\nProbe,10,,Second,Volt\n" + lines("{},,{:.12f},{}", settings, self.t, self.v),
            lines("{},,{:.12f},{},fine", settings, self.t, self.v),
            lines("{1:.12f},{2},,{0}", settings, self.t, self.v),
            "t,v\n" + lines("{:.12f},{}{}", self.t, self.v, [f",{each}" for each in SETTINGS] + [""] * 18),
        ]:
            self.check(text, np.c_[self.t.round(12), self.v])
            self.assertIn("settings beside the samples", self.messages)

    def test_an_empty_first_column_under_keys(self) -> None:
        head = '"Model","X1"\n"TraceName","CH1","CH2"\n"BlockSize",24,24\n"VUnit","V","V"\n"Offset",-5e-3,-5e-3\n'
        for last in ("", '"HUnit","s","s"\n'):
            text = head + last + lines(",{},{}", self.v, self.w)
            self.check(text, np.c_[self.v, self.w])
            self.check(text, self.w, "column=CH2")

    def test_labels_and_sparse_columns_are_no_settings(self) -> None:
        nan = np.nan
        self.check("event,v\nstart,1.5\n,2\n,3\n", [1.5, 2, 3])
        self.check("event,v\nup,1.5\nup,2\n,3\n,4\n,5\n", [1.5, 2, 3, 4, 5])
        self.check("Title\ndead,v\n,1.5\n,2\n", [[nan, 1.5], [nan, 2]])
        self.check("a,1.5\nb,2\n,3\nc,4\n,5\n,6\n,7\n", [1.5, 2, 3, 4, 5, 6, 7])
        self.check("note,slow,v\ngo,7,1.5\n,,2\n,,3\n,,4\n", [[7, 1.5], [nan, 2], [nan, 3], [nan, 4]])
        self.check("v,note,slow\n1.5,go,7\n2,,\n3,,\n4,,\n", [[1.5, 7], [2, nan], [3, nan], [4, nan]])
        self.check("name,a,b\nx,1.5,\ny,2,3\n", [[1.5, nan], [2, 3]])

    def test_a_row_of_taps_under_its_settings(self) -> None:
        head = "restype,fir\nfs,32000.0\ngain,1.0\nwintype,0\nfilttype,lpf\n" + "".join(f"k{k},1\n" for k in range(6))
        for count in (2, 5, 20_000):
            real = self.random.normal(size=2 * count)
            for taps in (real[:count], real.view("c16")):
                self.check(f"{head}ntaps,{count}\ntaps," + ",".join(map(str, taps.tolist())) + "\n", taps)

    def test_a_spoilt_tap_does_not_vanish(self) -> None:
        self.assert_refused(b"fs,8000\ntaps,0.1,about 0.2,0.1\n", "'about 0.2' is not a number")
        self.assert_same(self.read(b",0.2,0.1\n"), [0.2, 0.1])
        self.assertIn("starts with an empty cell", self.messages)

    def test_a_name_wins_over_a_number(self) -> None:
        text = "x-axis,1,2\nsecond,Volt,Volt\n" + lines("{},{},{}", self.t, self.v, self.w)
        self.check(text, self.v, "column=1")
        self.assertIn("'1' is the name of column 2, which is read in place of column 1", self.messages)
        self.check(text, self.w, "column=3")
        self.assertNotIn("in place of", self.messages)

    def test_what_stays_ambiguous_names_its_flag(self) -> None:
        head = "t,v\nOffset,0.5\n"
        path = self.file("in.csv", head + lines("{},{}", self.t, self.v))
        self.assert_refused(path, "--skip BYTES")
        self.assert_same(self.read(path, f"skip={len(head)}"), np.c_[self.t, self.v])


if __name__ == "__main__":
    unittest.main()
