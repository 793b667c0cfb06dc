import json

import pytest

from hedgerow.errors import InputError
from hedgerow.extras import need


def test_an_installed_module_is_returned():
    assert need("json", "text", "Reading") is json


def test_a_missing_module_names_its_extra():
    with pytest.raises(InputError, match=r'^Drawing needs .*no_pens.*"hedgerow\[pens\]"$'):
        need("no_pens.red", "pens", "Drawing")
