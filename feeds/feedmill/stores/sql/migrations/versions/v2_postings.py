"""Which plan posted a movement, and whether it is a record only."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    # MySQL commits each change on its own, so a crash may leave one of them made.
    made = {column["name"] for column in sa.inspect(op.get_bind()).get_columns("inventory_transactions")}
    for column in (sa.Column("record_only", sa.Boolean), sa.Column("posting", sa.String(16))):
        if column.name not in made:
            op.add_column("inventory_transactions", column)
