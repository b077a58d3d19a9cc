from pathlib import Path

from graphql import build_schema

from waitrow.gql import schema as declared

schema = declared.build_schema()
EXPORTED = Path(__file__).parents[2] / "schema.graphql"


def test_the_exported_schema_is_current():
    assert EXPORTED.read_text().strip() == schema.as_str(), "Run: waitrow schema > schema.graphql"


def test_everything_is_described():
    described = {}
    for name, named in build_schema(schema.as_str()).type_map.items():
        if not name.startswith("__"):
            described[name] = named.description
            for key, member in (getattr(named, "fields", None) or getattr(named, "values", {})).items():
                described[name, key] = member.description
                described |= {(name, key, n): a.description for n, a in getattr(member, "args", {}).items()}
    assert len(described) > 400
    assert [place for place, text in described.items() if not text] == []
