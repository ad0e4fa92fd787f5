import io
import itertools
import unittest

import numpy as np
from io_case import Case

NAN = np.nan
QUOTED = '"a""b",z\n1,2\n3,4\n'


class Tables(Case):
    def table(self, text, *options):
        return self.read(self.file("in.csv", text), *options)

    def test_ordinary_spellings_give_one_result(self):
        values = self.random.normal(0, 500, (30, 2)).round(4)
        heads = [
            "",
            "time|a|b\n",
            "Run 7 of 2024\n\ntime|a|b\n",
            "# made by a logger\n# time|a|b\n",
            "Rate|9\ntime|a|b\n",
        ]
        encodings = itertools.cycle(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
        line_ends = itertools.cycle(["\n", "\r\n", "\r", "\n\n"])
        for delimiter, mark, head, quote in itertools.product([",", ", ", ";", "\t", "  "], ".,", heads, ["", '"']):
            if mark == delimiter[0] and not quote:
                continue
            rows = [
                [f"2024-01-02T03:04:{i:02}", *(str(x).replace(".", mark) for x in row)] for i, row in enumerate(values)
            ]
            text = head + "\n".join("|".join(quote + cell + quote for cell in row) for row in rows)
            content = text.replace("|", delimiter).replace("\n", next(line_ends)).encode(next(encodings))
            with self.subTest(content[:120]):
                self.assert_same(self.table(content), values)

    def test_integers_keep_every_digit(self):
        for values in np.int64([1700000000123456789, -5]), np.uint64([2**64 - 1, 3]):
            text = "".join(f"{each}\n" for each in values)
            self.assert_same(self.table("id\n" + text), values)
            self.assertEqual(self.copy(self.folder / "in.csv", "out.csv").read_text(), text)
        for text in "1700000000123456789.0\n\u22125.00\n", "a;b\n1.700.000.000.123.456.789,0;-5\n":
            self.assert_same(self.table(text).ravel(), [1700000000123456789, -5])
        self.assert_refused(self.file("in.csv", "id,x\n1700000000123456789,0.5\n1,2\n"), "f64 would round")
        self.assert_refused(self.file("in.csv", "1\n" * 70_000 + "1700000000123456789\n"), "f64 would round")
        self.assert_same(self.table("0.5\n" + str(2**60) + "\n"), [0.5, 2.0**60])

    def test_a_doubled_quote_in_a_name(self):
        self.assert_same(self.read(f'{self.file("in.csv", QUOTED)}:a"b'), [1.0, 3.0])

    def test_small_tables(self):
        for text, expected in [
            ("0.25\n0.5\n", [0.25, 0.5]),
            ("0,25\n0,5\n0,25\n", [0.25, 0.5, 0.25]),
            ("0,7\n0,30\n0,12\n", [[0, 7], [0, 30], [0, 12]]),
            ("1,05\n2,5\n", [1.05, 2.5]),
            ("value\n1,5\n2,5\n", [1.5, 2.5]),
            ("a,b\n1,5\n2,5\n", [[1, 5], [2, 5]]),
            ("1,5 2,5\n3 4\n", [[1.5, 2.5], [3, 4]]),
            ("1,\t2\n3,\t4\n", [[1, 2], [3, 4]]),
            ("0.1, 0.2, 0.3", [0.1, 0.2, 0.3]),
            ("[0.1, 0.2, 0.3]\n", [0.1, 0.2, 0.3]),
            ("0.1,\n0.2,\n", [0.1, 0.2]),
            ("7", [7]),
            ("1,,3\n,NA,6\n,,\n7,nan,\n", [[1, NAN, 3], [NAN, NAN, 6], [7, NAN, NAN]]),
            ('v\n1\n""\n#N/A\n2\n', [1, NAN, NAN, 2]),
            ("+1\n.5\n1e3\n1.5D+2\n−2\n-inf\n1e999\n1e-999\n", [1, 0.5, 1000, 150, -2, -np.inf, np.inf, 0]),
            ("1 2 # first\n% note\n3 4\n", [[1, 2], [3, 4]]),
            ('x\n"1,234.5"\n"12,345"\n', [1234.5, 12345]),
            ("a;b\n1.234,5;1\n2.345;2\n", [[1234.5, 1], [2345, 2]]),
            ('note,v\n"a, ""b""\nc",1\nitem #2,2\n5" disk,3\n', [1, 2, 3]),
            ("sep=;\nt;v\ns;V\n0;1,5\n", [[0, 1.5]]),
            (",v\n0,1.5\n1,2.5\n", [1.5, 2.5]),
            (",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]]),
            ("timestamp,v\n1700000000,1\n1700000001,2\n", [1, 2]),
            ("when value\n2024-01-02 03:04:05 1.5\n2024-01-02 03:04:06 2.5\n", [1.5, 2.5]),
            ("# two words\n1 2 3\n4 5 6\n", [[1, 2, 3], [4, 5, 6]]),
            ('"a" "b"\n"1" 5 6\n"2" 7 8\n', [[5, 6], [7, 8]]),
            ("1;2\u00a0000\n3;4\u00a0\n", [[1, 2000], [3, 4]]),
            ("a,b\n", []),
            ("", []),
        ]:
            with self.subTest(text):
                self.assert_same(self.table(text), np.float64(expected))

    def test_what_numpy_saves_from_a_file_or_a_pipe(self):
        real = self.random.normal(size=(20_000, 2))
        for array in (real, real[:, 0], real.view("c16")[:, 0]):
            saved = io.BytesIO()
            np.savetxt(saved, array, header="x y")
            self.assert_same(self.table(saved.getvalue()), array)
            self.assert_same(self.read(saved.getvalue()), array)
            self.assertEqual(self.messages, "")

    def test_any_number_of_digits_rounds_as_in_python(self):
        values = self.random.normal(size=5000) * 10.0 ** self.random.integers(-3, 12, 5000)
        cells = [f"{x:.{digits}f}" for x, digits in zip(values, itertools.cycle(range(18)))]
        for mark in ".,":
            read = self.table("\n".join(cells).replace(".", mark))
            self.assertEqual(read.tobytes(), np.array([float(cell) for cell in cells]).tobytes())

    def test_a_doubtful_comma_is_reported_and_can_be_settled(self):
        self.assert_same(self.table("1,5\n2,5\n"), [[1.0, 5], [2, 5]])
        self.assertIn("--channels 1", self.messages)
        self.assert_same(self.table("1,5\n2,5\n", "channels=1"), [1.5, 2.5])

    def test_guesses_are_reported(self):
        for text, notice in [
            ("about 1.5\n2.5\n", "line 1, 'about 1.5'"),
            ("1;2.000\n3;4\n", "takes '2.000' in column 2 for 2"),
            ("1,250\t2\n3\t4\n", "takes '1,250' in column 1 for 1.25"),
            ("1.5,2\n,\n3,4\n", "1 row of empty cells"),
        ]:
            self.table(text)
            self.assertIn(notice, self.messages)

    def test_columns(self):
        path = self.file("in.csv", "name,I,Q\nx,1,2\ny,3,4\n")
        self.assert_same(self.read(path, "iq"), [1 + 2j, 3 + 4j])
        self.assertIn("passed over column 1 ('name')", self.messages)
        for name, *options in [(path, "column=Q"), (path, "column=q"), (path, "column=3"), (f"{path}:Q",)]:
            self.assert_same(self.read(name, *options), [2.0, 4.0])
        self.assert_refused(path, "has no column 'z', only 'name', 'I', 'Q'", "column=z")

    def test_comments_among_labelled_rows(self):
        text = '#room,n\nalice,1\n# bob,7\n#not,a,row\n#to,do\n"#general",10\n'
        self.assert_same(self.table(text), np.array([1.0, 10]))

    def test_a_row_of_numbers_may_be_commented_out(self):
        text = "a,b\n1.5,2\n#7.5,8\n3.5,4\n"
        self.assert_same(self.table(text), np.array([[1.5, 2], [3.5, 4]]))
        for its_text in (text, "t,b\n2024-01-01,2\n#2024-01-02,8\n2024-01-03,4\n"):
            self.assert_same(self.table(its_text, "column=b"), np.array([2.0, 4]))

    def test_bad_tables(self):
        for text, cause in [
            ("a,b\n1,2\n3,oops\n", "line 3, column 2 ('b'): 'oops' is not a number"),
            ("a,b\noops,2\n3,4\n", "line 2, column 1 ('a')"),
            ("1,oops\n3,4\n", "line 1, column 2"),
            ("1.2.3\n4\n5\n", "line 1, column 1"),
            ("1\r\n2\r\n\r\nabc\r\n3\r\n", "line 4, column 1"),
            ("2\n1.#INF\n", "line 2, column 1"),
            ("0.1,0.2x,0.3", "line 1, column 2"),
            ("#DIV/0!\n1.5\n2\n", "line 1, column 1"),
            ("1.5\n" * 50_000 + "2,5\n", "line 50001, column 1"),
            ('t,v\n"a\nb",1\nc,\x1b[0m\nd,2\n', "line 4, column 2 ('v'): '\\x1b[0m'"),
            ("1.0,2\n3,4\n5\n", "line 3 has 1 cell"),
            ("1.0,2\n3,4\n5,6,7\n", "line 3 has 3 cells"),
            ("t,v\n2024-01-01,1\n2024-01-02,2\nTotal,3\n", "'Total' is not a timestamp"),
            ('v,w\n"1,234",1\n"5,678",2\n', "cannot tell"),
            ("room,n\nalice,1\n#random,20\nbob,2\n", "line 3 may be a comment or a row"),
            ("room,n\n#general,10\nalice,1\nbob,2\n", "line 2 may be a comment or a row"),
            ("a,b\nc,d\n", "has no numbers"),
            ("1\n2\0", "binary data"),
            ("1\n" * 40_000 + "1" * (17 << 20), "longer than 16 MiB"),
        ]:
            with self.subTest(cause):
                self.assert_refused(self.file("bad.csv", text), cause)


if __name__ == "__main__":
    unittest.main()
