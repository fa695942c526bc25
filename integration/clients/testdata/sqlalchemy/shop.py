from sqlalchemy import Column, DateTime, Enum, ForeignKey, Integer, String, func, select
from sqlalchemy.orm import declarative_base, relationship

Base = declarative_base()


class User(Base):
    __tablename__ = "users"
    id = Column(Integer, primary_key=True)
    name = Column(String(50), nullable=False)
    orders = relationship("Order", back_populates="user", order_by="Order.amount", cascade="all, delete")


class Order(Base):
    __tablename__ = "orders"
    id = Column(Integer, primary_key=True)
    user_id = Column(Integer, ForeignKey("users.id"))
    amount = Column(Integer)
    created_at = Column(DateTime, index=True)
    status = Column(Enum("new", "paid", "kept", name="status"))
    user = relationship(User, back_populates="orders")


class Email(Base):
    __tablename__ = "emails"
    address = Column(String(254), primary_key=True)
    user_id = Column(Integer)


def page(session, token=None):
    return session.execute(
        select(Order, func.riffle_cursor().label("cursor"))
        .where(func.riffle_after(token))
        .order_by(Order.created_at.desc()).limit(20)).all()


def sign_up(session, name, address):
    with session.begin():  # IntegrityError if the address is taken
        user = User(name=name)
        session.add(user)
        session.flush()
        session.add(Email(address=address.lower(), user_id=user.id))
