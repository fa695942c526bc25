"""A SQLAlchemy application that prints what it sees."""
import os
from datetime import datetime, timedelta

from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from shop import Base, Order, User, page, sign_up
from sqlalchemy import create_engine, func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, joinedload, selectinload, subqueryload

engine = create_engine(os.environ["DATABASE_URL"].replace("postgres:", "postgresql:").split("?")[0], future=True, pool_pre_ping=True)


def amounts(orders):
    return [order.amount for order in orders]


def newest(session):
    return session.query(Order).order_by(Order.created_at.desc())


def migrate(_):
    config = Config()
    config.set_main_option("script_location", os.path.join(os.path.dirname(__file__), "migrations"))
    for move, target in (command.upgrade, "head"), (command.downgrade, "1"), (command.upgrade, "head"):
        with engine.begin() as connection:
            config.attributes["connection"] = connection
            move(config, target)
    with engine.connect() as connection:
        context = MigrationContext.configure(connection)
        print("migrated", context.get_current_revision(), "differences", compare_metadata(context, Base.metadata))


def insert(session):
    users = [User(name=f"user{i:02}") for i in range(16)]
    session.add(users[0])
    session.commit()
    session.add_all(users[1:])
    orders = [Order(user=users[i * 7 % 15], amount=i, status=["new", "paid"][i % 2],
                    created_at=datetime(2024, 1, 1) + timedelta(hours=i * 13 % 50)) for i in range(50)]
    session.add_all(orders[:40])
    session.commit()
    # A commit expires the objects, so that these are read anew by their ids.
    print("ids", [user.name for user in users], [(order.amount, order.user.name) for order in orders])
    session.bulk_insert_mappings(Order, [
        {"user_id": user.id, "amount": 100 + i, "created_at": datetime(2023, 1, 1 + i)} for i, user in enumerate(users[:5])])


def read(session):
    print("pages by offset", [amounts(newest(session).offset(n).limit(7)) for n in range(0, 60, 7)])
    print("counts", newest(session).count(), newest(session).limit(4).offset(5).count(),
          session.query(User).join(User.orders).filter(Order.status == "paid").distinct().count(),
          session.query(User).filter(~User.orders.any()).count())
    print("groups", session.execute(
        select(Order.status, func.sum(Order.amount), func.avg(Order.amount)).group_by(Order.status).order_by(Order.status)).all())
    for load in joinedload, selectinload, subqueryload:
        session.expunge_all()
        users = session.query(User).options(load(User.orders)).order_by(User.name).offset(2).limit(4)
        print(load.__name__, [(user.name, amounts(user.orders)) for user in users])
    print("to one", [order.user.name for order in newest(session).options(joinedload(Order.user))[3:8]])
    print("streamed", amounts(newest(session).yield_per(8)))


def walk(session):
    pages = []
    if os.environ["HAS_CURSORS"] == "true":
        token = None
        while rows := page(session, token):
            pages.append(amounts(row.Order for row in rows))
            token = rows[-1].cursor
        total = newest(session).add_columns(func.riffle_cursor()).filter(func.riffle_after(page(session)[-1].cursor)).count()
    else:
        while rows := newest(session).offset(20 * len(pages)).limit(20).all():
            pages.append(amounts(rows))
        total = newest(session).offset(20).count()
    print("pages by cursor", pages, "after the first", total)


def change(session):
    for order in newest(session).limit(9).with_for_update():
        order.amount += 200
    print("updated", session.query(Order).filter(Order.amount < 5).update({"amount": Order.amount - 10}, synchronize_session="fetch"))
    session.delete(session.query(User).filter_by(name="user03").one())
    session.commit()
    print("changed", amounts(newest(session)))


def roll_back(session):
    session.query(Order).filter_by(status="new").update({"status": "kept"})
    savepoint = session.begin_nested()
    print("inside", session.query(Order).delete(), session.query(Order).count())
    savepoint.rollback()
    session.commit()
    session.add(User(name="ghost"))
    session.query(Order).update({"amount": 0})
    session.rollback()
    print("rolled back", session.query(User).count(), session.query(func.sum(Order.amount)).filter_by(status="kept").scalar())


def constraints(session):
    for i in range(8):
        try:
            sign_up(session, f"new{i}", ["a@example.com", "b@example.com", "A@example.com"][i % 3])
            print("signed up")
        except IntegrityError:
            print("taken")
    print("users", session.query(User).count())


for step in migrate, insert, read, walk, change, roll_back, constraints:
    with Session(engine) as fresh:
        step(fresh)
        fresh.commit()
