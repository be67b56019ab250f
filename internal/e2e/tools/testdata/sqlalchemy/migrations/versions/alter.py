from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, String

revision = "alter"
down_revision = "create"


def upgrade():
    op.add_column("account", Column("note", String(255)))
    op.create_table(
        "entry",
        Column("id", Integer, primary_key=True),
        Column("account_id", Integer, ForeignKey("account.id"), nullable=False),
        Column("amount", Integer, nullable=False),
    )


def downgrade():
    op.drop_table("entry")
    op.drop_column("account", "note")
