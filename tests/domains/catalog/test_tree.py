import csv
import io
import random

HEADER = "categoryCode,name,parentCode\n"


def paths(shop):
    return {code: each["path"] for code, each in shop.stored("categories").items()}


def test_parents_are_written_first_whatever_the_order(shop):
    done = shop.send(HEADER + "C,c,B\nB,b,A\nA,a,", feed="CATEGORY_IMPORT")
    assert [each["key"]["categoryCode"] for each in done.feed.changes(done.run, 1, 9).items] == [
        "A",
        "B",
        "C",
    ]
    assert paths(shop)["C"] == "A > B > C"


def test_moving_a_subtree_and_undoing_it_keep_paths_right(shop):
    shop.send(HEADER + "A,a,\nB,b,A\nC,c,B\nX,x,")
    before = paths(shop)
    done = shop.send(HEADER + "B,,Y\nY,y,X")
    assert (done.counts, paths(shop)["C"]) == ({"created": 1, "updated": 1}, "X > Y > B > C")
    shop.undo(done)
    assert paths(shop) == before


def test_a_cycle_rejects_its_rows_and_those_that_need_them(shop):
    done = shop.send(HEADER + "A,a,B\nB,b,A\nC,c,B\nS,s,S\nO,o,NONE\nP,p,O\nOK,ok,")
    assert done.errors == [
        (2, "parentCode: The parents would form a cycle: A > B > A"),
        (3, "parentCode: The parents would form a cycle: A > B > A"),
        (4, "parentCode: Category 'B' was rejected in row 3"),
        (5, "parentCode: The parents would form a cycle: S > S"),
        (6, "parentCode: Category 'NONE' does not exist"),
        (7, "parentCode: Category 'O' was rejected in row 6"),
    ]
    assert paths(shop) == {"OK": "OK"}


def test_a_cycle_through_stored_categories_is_refused(shop):
    shop.send(HEADER + "A,a,\nB,b,A\nC,c,B")
    done = shop.send(HEADER + "A,,C\nD,d,C")
    assert done.errors == [(2, "parentCode: The parents would form a cycle: A > C > B > A")]
    assert paths(shop)["D"] == "A > B > C > D"


def test_a_tree_may_not_pass_its_depth(shop):
    done = shop.send(HEADER + "N0,n,\n" + "".join(f"N{n},n,N{n - 1}\n" for n in range(1, 500)))
    assert (done["created"], done.errors[0]) == (
        32,
        (34, "parentCode: The tree would be more than 32 levels deep"),
    )


def test_a_real_taxonomy_imports_whole_from_a_shuffled_table(shop, samples):
    lines = (samples / "taxonomy-shopify/categories.txt").read_text().splitlines()
    codes = {
        path: code.strip() for code, path in (line.split(" : ") for line in lines if line.startswith("gid"))
    }
    table = [
        (code, path.rpartition(" > ")[2], codes.get(path.rpartition(" > ")[0]))
        for path, code in codes.items()
    ]
    random.Random(1).shuffle(table)
    csv.writer(text := io.StringIO()).writerows(table)
    assert shop.send(HEADER + text.getvalue(), threshold=0).counts == {"created": 10_595}
    assert max(path.count(" > ") for path in paths(shop).values()) == 7
