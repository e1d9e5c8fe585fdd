import pytest

from tests.readers.relational.helpers import SHOP, write_tables


@pytest.fixture
def shop_directory(tmp_path):
    return write_tables(tmp_path / "shop", SHOP)
