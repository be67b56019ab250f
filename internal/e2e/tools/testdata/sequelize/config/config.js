const { env } = process;

module.exports = {
  dialect: "mysql",
  host: env.MYSQL_HOST,
  port: Number(env.MYSQL_TCP_PORT),
  username: env.MYSQL_USER,
  password: env.MYSQL_PWD,
  database: env.MYSQL_DATABASE,
  logging: console.log,
};
