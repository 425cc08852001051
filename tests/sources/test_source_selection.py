import pytest
from pydantic import TypeAdapter, ValidationError

from rfann_cli.sources import AnySource


@pytest.mark.parametrize("section", [{}, "mesfet", {"component": "mesfet", "function": "a.py:f"}])
def test_section_requires_exactly_one_source_key(section):
    with pytest.raises(ValidationError, match="component, function, command"):
        TypeAdapter(AnySource).validate_python(section)
