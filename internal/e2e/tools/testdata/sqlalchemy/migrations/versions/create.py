from alembic import op
from sqlalchemy import Column, Integer, String

revision = "create"
down_revision = None


def upgrade():
    op.create_table(
        "account",
        Column("id", Integer, primary_key=True),
        Column("owner", String(40), nullable=False, unique=True),
        Column("balance", Integer, nullable=False),
    )


def downgrade():
    op.drop_table("account")
