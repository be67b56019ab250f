const { env } = process;

module.exports = {
  client: "mysql2",
  connection: {
    host: env.MYSQL_HOST,
    port: Number(env.MYSQL_TCP_PORT),
    user: env.MYSQL_USER,
    password: env.MYSQL_PWD,
    database: env.MYSQL_DATABASE,
  },
};
