import pytest

from tests.formats.files import load, save

TABLE = "Réf. article;Désignation;Prix net\nA-1;Chemise écrue S;12,50\nA-2;Chemise écrue M;1 234,50\n"
WORDS = {"currency", "stock", "type", "sku", "name", "price"}


@pytest.mark.parametrize(
    ("above", "table"),
    [
        ("Tarif Acme;Semaine 1;\n", TABLE),
        ("Tarif Acme;;04/01/2027\n", TABLE),
        ("Tarif Acme;Semaine 1;04/01/2027\n", TABLE),
        ("Tarif Acme;Paris;\nValable;04/01/2027;\nRemise;5;\n", TABLE),
        ("Stock;;\n", TABLE),
        (
            "Price list Acme;;;\nCurrency;EUR;;\n;;;\n",
            "Art.-Nr.;Bezeichnung;Preis;Einheit\nA-1;Hemd;12,50;St\nA-2;Hemd;13,50;St\n",
        ),
        (
            "Acme price list;;;\n",
            "Part;Item;Net;Availability\nA-1;Shirt S;12,50;2 weeks\nA-2;Shirt M;13,50;Stock\n",
        ),
        ("", "Part;Item;Net;Availability\nA-1;Type;12,50;Stock\nA-2;Ink;13,50;Stock\n"),
        ("", "Part;Item;36;38\nA-1;Shirt;none;none\nA-2;Coat;4;5\n"),
        ("", ";Item;Net\n1;Shirt;12,50\nx;Coat;on request\n3;Hat;4\n"),
        ("", ";Item;Colour\na;Shirt;Red\nb;Coat;Blue\n"),
        ("Fill in;then send\n", "sku\nA\nB\n"),
    ],
)
def test_the_header_is_found_by_its_shape_where_its_names_are_unknown(tmp_path, above, table):
    path = save(tmp_path, above + table)
    (sheet,) = load(path, WORDS).sheets
    header, *rows = table.splitlines()
    assert (sheet.headers, len(sheet.rows)) == (header.split(";"), len(rows))


def test_a_stated_header_row_holds_unless_another_has_more_known_names(tmp_path):
    path = save(tmp_path, "a,b\nc,d\ne,f\n")
    assert load(path, header_row=2).sheets[0].headers == ["c", "d"]
    assert load(save(tmp_path, "sku,name\nc,d\n"), header_row=2).sheets[0].headers == ["sku", "name"]
