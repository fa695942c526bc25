import sqlalchemy as sa
from alembic import op

revision, down_revision = "2", "1"
status = sa.Enum("new", "paid", "kept", name="status")


def upgrade():
    status.create(op.get_bind())
    op.add_column("orders", sa.Column("status", status))
    op.execute("UPDATE orders SET status = 'new'")
    op.create_index("ix_orders_created_at", "orders", ["created_at"])


def downgrade():
    op.drop_index("ix_orders_created_at", "orders")
    op.drop_column("orders", "status")
    status.drop(op.get_bind())
