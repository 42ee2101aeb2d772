resources: [../base]
namespace: production
