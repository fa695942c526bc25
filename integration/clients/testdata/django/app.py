"""A Django application that prints what it sees."""
import io
import os
import sys
import tempfile
from datetime import datetime, timedelta, timezone
from urllib.parse import urlparse

import django
from django.conf import settings

url = urlparse(os.environ["DATABASE_URL"])
generated = tempfile.TemporaryDirectory()
os.mkdir(os.path.join(generated.name, "generated"))
sys.path.append(generated.name)
settings.configure(
    DATABASES={"default": {
        "ENGINE": "django.db.backends." + {"postgres": "postgresql", "mysql": "mysql"}[url.scheme],
        "NAME": url.path[1:], "USER": url.username, "PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "shop"],
    MIGRATION_MODULES={"shop": "generated.shop"},
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField", USE_TZ=True, TIME_ZONE="UTC")
django.setup()

from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.core.paginator import Paginator
from django.db import IntegrityError, connection, models, transaction
from django.db.models import Avg, Count, Exists, F, Max, OuterRef, Subquery, Sum
from shop.models import Country, Note, Order, User
from shop.recipes import page, sign_up

START = datetime(2024, 1, 1, tzinfo=timezone.utc)
newest = Order.objects.order_by("-created_at")


def command(*words):
    out = io.StringIO()
    call_command(*words, stdout=out)
    return out.getvalue()


def amounts(orders):
    return [str(order.amount) for order in orders]


def migrate():
    command("makemigrations", "shop")
    print(command("migrate"), command("migrate"), Permission.objects.count())
    print(command("inspectdb", "users", "orders"))


def insert():
    users = [User.objects.create(name=f"user{i:02}", settings={"rank": i % 3}) for i in range(16)]
    print("ids of single inserts", [User.objects.get(pk=user.pk).name for user in users])
    orders = Order.objects.bulk_create(
        Order(user=users[i * 7 % 15], amount=i, status=["new", "paid"][i % 2], created_at=START + timedelta(hours=i * 13 % 50))
        for i in range(50))
    notes = Note.objects.bulk_create(Note(user=users[3], text=f"note{i}") for i in range(3))
    if connection.features.can_return_rows_from_bulk_insert:
        print("ids of bulk inserts", amounts(Order.objects.get(pk=o.pk) for o in orders), [Note.objects.get(pk=n.pk).text for n in notes])
    print("get or create", [User.objects.get_or_create(name=name)[1] for name in ("user01", "late", "late")])
    print("unlisted", Country.objects.update_or_create(code="fr")[1], Country.objects.count())


def alter():
    """Migrations of tables that have rows."""
    extra = models.IntegerField(default=5)
    extra.set_attributes_from_name("extra")
    key, nullable = Order._meta.get_field("user"), models.ForeignKey(User, models.CASCADE, null=True)
    nullable.set_attributes_from_name("user")
    nullable.model = Order
    with connection.schema_editor() as editor:
        editor.add_field(Order, extra)
        editor.alter_field(Order, key, nullable)
    print("added", newest.extra(select={"e": "extra"}).first().e)
    with connection.schema_editor() as editor:
        editor.alter_field(Order, nullable, key)
        editor.remove_field(Order, extra)


def read():
    paginator = Paginator(newest, 7)
    print("pages by offset", paginator.count, [amounts(paginator.page(n)) for n in paginator.page_range])
    print("counts", newest[5:9].count(), newest.filter(status="paid").exists(),
          User.objects.filter(orders__status="paid").distinct().count(),
          User.objects.annotate(n=Count("orders")).filter(n__gt=3).count())
    print("aggregates", Order.objects.aggregate(Sum("amount"), Avg("amount"), Max("created_at"), Count("user", distinct=True)))
    print("groups", list(Order.objects.values("status").annotate(total=Sum("amount")).order_by("status")))
    print("top users", list(User.objects.annotate(total=Sum("orders__amount")).filter(total__gt=0).order_by("-total", "name").values_list("name", "total")[:4]))
    print("joined", [(o.user.name, str(o.amount)) for o in newest.select_related("user")[3:8]])
    print("prefetched", [(u.name, sorted(amounts(u.orders.all()))) for u in User.objects.order_by("name").prefetch_related("orders")[2:6]])
    own = newest.filter(user=OuterRef("pk"))
    print("subqueries", list(User.objects.filter(Exists(own)).annotate(last=Subquery(own.values("amount")[:1])).order_by("name").values_list("name", "last")[:4]))
    print("json", User.objects.filter(settings__rank=1).count(), "days", list(Order.objects.dates("created_at", "day")))
    print("streamed", amounts(newest.iterator(chunk_size=8)))
    print("streamed with queries between", [o.user.name for o in newest.iterator(chunk_size=8)])


def walk():
    pages, token = [], ""
    while rows := list(page(token) if os.environ["HAS_CURSORS"] == "true" else newest[20 * len(pages):][:20]):
        pages.append(amounts(rows))
        token = getattr(rows[-1], "cursor", None)
    print("pages by cursor", pages)


def change():
    order = newest.first()
    order.amount = 500
    order.save()
    orders = list(newest[1:9])
    for order in orders:
        order.status = "sent"
    Order.objects.bulk_update(orders, ["status"])
    print("updated", Order.objects.filter(user__name__lt="user05").update(amount=F("amount") + 1), list(newest.values_list("amount", "status")[:10]))
    print("deleted", sorted(User.objects.filter(name__in=["user02", "user03", "user04"]).delete()[1].items()))


def roll_back():
    with transaction.atomic():
        print("locked", amounts(newest.select_for_update()[:2]))
        Order.objects.filter(status="new").update(status="kept")
        with transaction.atomic():
            Order.objects.all().delete()
            print("inside", Order.objects.count())
            transaction.set_rollback(True)
    with transaction.atomic():
        User.objects.create(name="ghost")
        Order.objects.update(amount=0)
        transaction.set_rollback(True)
    print("rolled back", User.objects.count(), Order.objects.filter(status="kept").count(), Order.objects.aggregate(Sum("amount")))


def constraints():
    for i in range(8):
        try:
            print("signed up", sign_up(f"new{i}", ["a@example.com", "b@example.com", "A@example.com"][i % 3]).name)
        except IntegrityError:
            print("taken")
    try:
        Order.objects.create(user_id=999999, amount=1, created_at=START)
    except IntegrityError:
        print("no such user")
    print("users", User.objects.count())


for step in migrate, insert, alter, read, walk, change, roll_back, constraints:
    step()
