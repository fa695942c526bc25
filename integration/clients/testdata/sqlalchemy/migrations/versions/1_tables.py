import sqlalchemy as sa
from alembic import op

revision, down_revision = "1", None


def upgrade():
    op.create_table("users", sa.Column("id", sa.Integer, primary_key=True), sa.Column("name", sa.String(50), nullable=False))
    op.create_table(
        "orders", sa.Column("id", sa.Integer, primary_key=True), sa.Column("user_id", sa.Integer, sa.ForeignKey("users.id")),
        sa.Column("amount", sa.Integer), sa.Column("created_at", sa.DateTime))
    op.create_table(
        "emails", sa.Column("address", sa.String(254), primary_key=True), sa.Column("user_id", sa.Integer),
        mysql_collate="utf8mb4_bin")
