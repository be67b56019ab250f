import java.sql.*;
import java.util.*;

public class Transfer {
    public static void main(String[] args) throws Exception {
        String url = "jdbc:mariadb://" + System.getenv("MYSQL_HOST") + ":" + System.getenv("MYSQL_TCP_PORT") + "/a";
        for (String options : List.of("", "?useServerPrepStmts=true")) {
            try (Connection c = DriverManager.getConnection(url + options, "app", System.getenv("MYSQL_PWD"))) {
                transfer(c);
                browse(c);
            }
        }
    }

    static void transfer(Connection c) throws SQLException {
        expect(true, c.isValid(5));
        c.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
        expect(Connection.TRANSACTION_SERIALIZABLE, c.getTransactionIsolation());
        c.setAutoCommit(false);
        try (PreparedStatement debit = c.prepareStatement("UPDATE account SET balance = balance - ?");
             PreparedStatement credit = c.prepareStatement("UPDATE b.account SET balance = balance + ?");
             PreparedStatement note = c.prepareStatement("INSERT INTO note (body) VALUES (?)")) {
            debit.setInt(1, 15);
            credit.setLong(1, 15);
            expect(1, debit.executeUpdate());
            Savepoint before = c.setSavepoint();
            credit.executeUpdate();
            c.rollback(before);
            credit.executeUpdate();
            for (String body : List.of("é", "'")) {
                note.setString(1, body);
                note.addBatch();
            }
            expect(2, note.executeBatch().length);
        }
        c.commit();
    }

    static void browse(Connection c) throws SQLException {
        DatabaseMetaData meta = c.getMetaData();
        expect(List.of("a", "b", "information_schema"), column(meta.getCatalogs(), "TABLE_CAT"));
        expect(List.of("account", "note"), column(meta.getTables("b", null, "%", null), "TABLE_NAME"));
        expect(List.of("id", "balance"), column(meta.getColumns("a", null, "account", "%"), "COLUMN_NAME"));
        expect(List.of("id"), column(meta.getPrimaryKeys("a", null, "account"), "COLUMN_NAME"));
        expect(List.of("PRIMARY"), column(meta.getIndexInfo("a", null, "note", false, false), "INDEX_NAME"));
        expect(List.of(), column(meta.getImportedKeys("a", null, "note"), "FK_NAME"));
        c.setCatalog("b");
        expect("b", c.getCatalog());
    }

    static List<String> column(ResultSet rows, String name) throws SQLException {
        List<String> values = new ArrayList<>();
        while (rows.next()) values.add(rows.getString(name));
        return values;
    }

    static void expect(Object want, Object got) {
        if (!want.equals(got)) throw new AssertionError("want " + want + ", got " + got);
    }
}
