from django.db import connection, models


class Country(models.Model):
    code = models.CharField(max_length=2, unique=True)


class User(models.Model):
    name = models.CharField(max_length=50)
    settings = models.JSONField(default=dict)

    class Meta:
        db_table = "users"


class Order(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="orders")
    amount = models.DecimalField(max_digits=8, decimal_places=2)
    status = models.CharField(max_length=10, default="new", db_index=True)
    created_at = models.DateTimeField()

    class Meta:
        db_table = "orders"
        indexes = [models.Index(fields=["created_at", "id"], name="orders_by_time")]


class Note(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="notes")
    text = models.TextField()

    class Meta:
        db_table = "notes"


BYTEWISE = "utf8mb4_bin" if connection.vendor == "mysql" else None


class Email(models.Model):
    address = models.CharField(primary_key=True, max_length=254, db_collation=BYTEWISE)
    user = models.ForeignKey(User, models.CASCADE, db_constraint=False)

    class Meta:
        db_table = "emails"
