from django.db import transaction
from django.db.models import BooleanField, Func, TextField, Value

from .models import Email, Order, User


def page(token=""):
    return (Order.objects
            .annotate(cursor=Func(function="riffle_cursor", output_field=TextField()))
            .filter(Func(Value(token), function="riffle_after", output_field=BooleanField()))
            .order_by("-created_at")[:20])


@transaction.atomic
def sign_up(name, address):
    user = User.objects.create(name=name)
    Email.objects.create(address=address.lower(), user=user)  # IntegrityError if it is taken
    return user
