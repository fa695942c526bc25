import java.net.URI;
import java.sql.*;
import java.util.*;

/** A JDBC application that prints what it sees. */
public class App {
  static final String NEWEST = "SELECT amount FROM orders ORDER BY created_at DESC";
  static Connection connection;

  public static void main(String[] args) throws Exception {
    URI url = URI.create(System.getenv("DATABASE_URL"));
    boolean postgres = url.getScheme().equals("postgres");
    String[] login = url.getUserInfo().split(":");
    String address = "//" + url.getHost() + ":" + url.getPort() + url.getPath();
    connection = DriverManager.getConnection(
        postgres ? "jdbc:postgresql:" + address : "jdbc:mariadb:" + address + "?allowPublicKeyRetrieval=true", login[0], login[1]);
    migrate(postgres ? "bigint GENERATED ALWAYS AS IDENTITY" : "bigint AUTO_INCREMENT");
    insert();
    read();
    walk(System.getenv("HAS_CURSORS").equals("true"));
    rollBack();
    connection.close();
  }

  static void migrate(String id) throws SQLException {
    connection.setAutoCommit(false);
    Statement s = connection.createStatement();
    s.addBatch("CREATE TABLE history (version int PRIMARY KEY)");
    s.addBatch("CREATE TABLE users (id " + id + " PRIMARY KEY, name varchar(50))");
    s.addBatch("CREATE TABLE orders (id " + id + " PRIMARY KEY, user_id bigint, amount decimal(8, 2), created_at timestamp NULL,"
        + " FOREIGN KEY (user_id) REFERENCES users (id))");
    s.addBatch("INSERT INTO history VALUES (1)");
    s.executeBatch();
    connection.setAutoCommit(true);
    DatabaseMetaData schema = connection.getMetaData();
    String catalog = connection.getCatalog();
    show("tables", column(schema.getTables(catalog, connection.getSchema(), "%", new String[] {"TABLE"}), "TABLE_NAME"));
    show("columns", column(schema.getColumns(catalog, null, "orders", "%"), "TYPE_NAME"));
    show("keys", column(schema.getPrimaryKeys(catalog, null, "orders"), "COLUMN_NAME"),
        column(schema.getImportedKeys(catalog, null, "orders"), "PKTABLE_NAME"));
  }

  static void insert() throws SQLException {
    PreparedStatement user = connection.prepareStatement("INSERT INTO users (name) VALUES (?)", Statement.RETURN_GENERATED_KEYS);
    List<Long> users = new ArrayList<>();
    for (int i = 10; i < 26; i++) {
      user.setString(1, "user" + i);
      user.executeUpdate();
      users.addAll(keys(user));
    }
    PreparedStatement order = connection.prepareStatement(
        "INSERT INTO orders (user_id, amount, created_at) VALUES (?, ?, ?)", Statement.RETURN_GENERATED_KEYS);
    for (int i = 0; i < 50; i++) {
      order.setLong(1, users.get(i * 7 % 15));
      order.setBigDecimal(2, java.math.BigDecimal.valueOf(i));
      order.setTimestamp(3, new Timestamp(1704067200000L + i * 13 % 50 * 3600000L));
      order.addBatch();
    }
    show("batch", Arrays.toString(order.executeBatch()));
    show("ids", byId("SELECT name FROM users WHERE id = ?", users), byId("SELECT amount FROM orders WHERE id = ?", keys(order)));
    Statement s = connection.createStatement();
    s.executeUpdate("INSERT INTO users (name) VALUES ('x'), ('y'), ('z')", Statement.RETURN_GENERATED_KEYS);
    show("ids of one statement", byId("SELECT name FROM users WHERE id = ?", keys(s)));
  }

  static void read() throws SQLException {
    // The driver for Postgres prepares a statement on the server at its fifth run, and then reads binary results.
    PreparedStatement page = connection.prepareStatement(NEWEST + " LIMIT ? OFFSET ?");
    for (int offset = 0; offset < 60; offset += 7) {
      page.setInt(1, 7);
      page.setInt(2, offset);
      show("page by offset", column(page.executeQuery(), "amount"));
    }
    Statement s = connection.createStatement();
    show("count", column(s.executeQuery("SELECT count(DISTINCT user_id) AS n FROM orders"), "n"));
    show("eager", column(s.executeQuery("SELECT o.amount FROM (SELECT * FROM users ORDER BY name LIMIT 3 OFFSET 2) u"
        + " LEFT JOIN orders o ON o.user_id = u.id ORDER BY u.name, o.amount"), "amount"));
    s.setMaxRows(3);
    show("max rows", column(s.executeQuery(NEWEST), "amount"));
    s.setMaxRows(0);
    connection.setAutoCommit(false);
    s.setFetchSize(8);
    show("streamed", column(s.executeQuery(NEWEST), "amount"));
    connection.setAutoCommit(true);
  }

  static ResultSet page(String token) throws SQLException {
    PreparedStatement page = connection.prepareStatement(
        "SELECT orders.*, riffle_cursor() AS token FROM orders WHERE riffle_after(?) ORDER BY created_at DESC LIMIT 20");
    page.closeOnCompletion();
    page.setString(1, token);
    return page.executeQuery();
  }

  static void walk(boolean hasCursors) throws SQLException {
    String token = null;
    for (int n = 0; n < 8; n++) {
      List<String> amounts = new ArrayList<>();
      try (ResultSet rows = hasCursors ? page(token) : connection.createStatement().executeQuery(NEWEST + " LIMIT 20 OFFSET " + 20 * n)) {
        while (rows.next()) {
          amounts.add(rows.getString("amount"));
          token = hasCursors ? rows.getString("token") : null;
        }
      }
      show("pages by cursor", amounts);
    }
  }

  static void rollBack() throws SQLException {
    connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
    connection.setAutoCommit(false);
    Statement s = connection.createStatement();
    show("updated", s.executeUpdate("UPDATE orders SET amount = amount + 100 WHERE amount < 9"));
    Savepoint savepoint = connection.setSavepoint();
    show("deleted", s.executeUpdate("DELETE FROM orders"));
    connection.rollback(savepoint);
    connection.commit();
    s.executeUpdate("UPDATE orders SET amount = 0");
    connection.rollback();
    connection.setReadOnly(true);
    show("rolled back", column(s.executeQuery(NEWEST), "amount"), connection.isValid(5), connection.getTransactionIsolation());
    connection.commit();
  }

  static List<Long> keys(Statement s) throws SQLException {
    List<Long> keys = new ArrayList<>();
    for (ResultSet rows = s.getGeneratedKeys(); rows.next(); ) keys.add(rows.getLong(1));
    return keys;
  }

  static List<String> byId(String sql, List<Long> ids) throws SQLException {
    List<String> values = new ArrayList<>();
    PreparedStatement s = connection.prepareStatement(sql);
    for (long id : ids) {
      s.setLong(1, id);
      for (ResultSet rows = s.executeQuery(); rows.next(); ) values.add(rows.getString(1));
    }
    return values;
  }

  static List<String> column(ResultSet rows, String name) throws SQLException {
    List<String> values = new ArrayList<>();
    while (rows.next()) values.add(rows.getString(name));
    return values;
  }

  static void show(String label, Object... values) {
    System.out.println(label + " " + Arrays.toString(values));
  }
}
